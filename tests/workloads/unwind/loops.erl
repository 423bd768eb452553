%% Spends most of its time in hot/2, whose loop leaves and enters its frame at each turn.
-module(loops).
-export([main/0]).

hot(0, Sum) -> Sum;
hot(N, Sum) -> hot(N - 1, Sum bxor N).

outer(0) -> ok;
outer(N) -> hot(2000000, 0), outer(N - 1).

main() -> outer(100), halt().
