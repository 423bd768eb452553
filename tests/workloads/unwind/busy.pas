{ Ordinary Pascal: objects, strings and sorting, for a long time. }
program busy;
{$mode objfpc}{$H+}
uses Classes, SysUtils;

var
  words: TStringList;
  round, i: Integer;
begin
  for round := 1 to 1000000 do
  begin
    words := TStringList.Create;
    for i := 0 to 20 do
      words.Add(Format('%d %.2f', [i * 7919 mod 501, i / 7]));
    words.Sort;
    words.Free;
  end;
end.
