# scenes.pl SECONDS SCENE...: runs each scene for that much CPU time.
use strict;
use warnings;
use List::Util qw(first);
use Time::HiRes qw(clock_gettime CLOCK_THREAD_CPUTIME_ID);

my ($seconds, $clock) = (shift, CLOCK_THREAD_CPUTIME_ID);

sub now { return clock_gettime($clock) }

sub spin {
    my ($share, $sum) = (shift // 1, 0);
    my $end = now() + $seconds * $share;
    while (now() < $end) {
        $sum += $_ * $_ for 1 .. 2000;    # at main::spin
    }
    return 0;
}

sub Cart::total {
    return spin(1.5);    # at Cart::total
}
sub Cart::tax { return spin(0.5) }
sub split_time { return Cart->total + Cart->tax }

sub compare { return spin() }
sub sorts { return scalar(() = sort { compare() + 0 } 1, 2) }

sub visit { return spin() }
sub callback {
    return first { visit() } 1;    # at block
}

sub Guard::DESTROY { return spin() }
sub destructs {
    my $guard = bless [], 'Guard';
    return;
}

# Under a call from C, an eval starts a loop of its own, which lasts to the end of that call.
package Money { use overload '""' => \&text }
sub Money::text {
    eval { die "caught\n" };
    return destructs() // '';
}
sub overloads { return '' . bless [], 'Money' }

sub tiny { return $_[0] + 1 }
sub calls {
    my ($end, $sum) = (now() + $seconds * 2, 0);
    while (now() < $end) { $sum = tiny($sum) for 1 .. 2000 }
    return;
}

# Each sub is freed at once, and the next takes its address.
sub churn {
    for my $name (qw(evn odd) x 10) {
        eval "sub Gone::$name { main::spin(0.05) } Gone::$name(); 1" or die $@;
        delete $Gone::{$name};
    }
    return;
}

sub descend {
    no warnings 'recursion';
    return $_[0] ? descend($_[0] - 1) : spin();
}
sub deep { return descend(300) }

sub in_format { return spin() }
format REPORT =
@<
in_format()
.
sub formats {
    open REPORT, '>', \my $text or die $!;
    return write REPORT;
}

sub child { return spin() }
sub forks {
    my $pid = fork // die $!;
    exit child() unless $pid;
    return waitpid $pid, 0;
}

sub in_thread { return spin() }
sub threaded {
    require threads;
    return threads->create(\&in_thread)->join;
}

syswrite STDOUT, "ready\n";
main->can($_)->() for @ARGV;
