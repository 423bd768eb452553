# parked.pl once|again FILE: writes what caller() gives under many kinds of call, and then waits.
use strict;
use warnings;
use utf8;
use List::Util qw(first);

my ($nap_seconds, $path) = ($ARGV[0] eq 'once' ? 600 : 0.005, $ARGV[1]);

sub describe {
    open my $out, '>:utf8', $path or die $!;
    for (my $level = 0; my @call = caller $level; $level++) {
        my $kind = $call[7] ? '<require>' : defined $call[6] ? '<eval>' : $call[3];
        print $out "$kind\t$call[1]\t$call[2]\n";
    }
    close $out or die $!;
    return syswrite STDOUT, "ready\n";
}

sub park {
    describe(); select undef, undef, undef, $nap_seconds while 1;
}

sub Café::crème { return park() }
sub Shop::价格 { return Café::crème() }

sub Tied::TIESCALAR { return bless [], shift }
sub Tied::FETCH { return Shop::价格() }
sub Guard::DESTROY {
    tie my $tied, 'Tied';
    return "$tied";
}
sub Lazy::AUTOLOAD {
    my $guard = bless [], 'Guard';
    undef $guard;
    return;
}
sub in_pattern { return Lazy->anything }
sub by_name { return 'a' =~ /a(?{ in_pattern() })/ }
sub sorted { return scalar(() = sort by_name 1, 2) }
sub jumps { goto &sorted }

sub loads {
    local @INC = (sub { return \"package Late;\nmain::jumps();\n1;\n" });
    return require Late;
}

sub on_signal {
    return first { eval { eval 'loads(); 1' or die $@ } or die $@ } 1;
}

sub recurses {
    return recurses($_[0] - 1) if $_[0];
    local $SIG{USR1} = \&on_signal;
    kill USR1 => $$;
    return sleep 600;
}

use feature 'lexical_subs';
my sub lexical { return recurses(2) }
my $closure = sub { return lexical($path) };
$closure->();
