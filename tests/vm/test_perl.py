"""Perl's frames are read from the timer and from the scheduler's tracepoint."""

import re
from pathlib import Path

import pytest

from harness.debian import unpacked
from harness.paths import ARCH, HOST_ARCH
from harness.vm import KERNELS

# test_runtime_parts.py loads the part on every kernel.
pytestmark = pytest.mark.parametrize("kernel_version", KERNELS[:1], indirect=True)

SCRIPT = """sub Cart::total { my $sum; $sum += $_ for 1 .. 5000 }
sub Guard::DESTROY { my $end = (times)[0] + 0.6; Cart::total() while (times)[0] < $end }
sub nap { select undef, undef, undef, 0.1 for 1 .. 4 }
{ my $guard = bless [], 'Guard' }
nap();
"""


def test_perl_frames_are_read_running_and_waiting(vm):
    root = Path("/") if ARCH == HOST_ARCH else unpacked("perl-base", ARCH, ["perl-base"])
    vm.write("/tmp/cart.pl", SCRIPT)
    folded = vm.record("--wall", "--no-inline", "-F", 19, "--", "env", "PERL_HASH_SEED=1",
                       vm.put(root / "usr/bin/perl", "/usr/bin/perl"), "cart.pl").folded
    assert folded.count("<main> (cart.pl)", "Perl_call_sv", "Guard::DESTROY (cart.pl)",
                        "Cart::total (cart.pl)") > 100_000
    assert folded.count("main::nap (cart.pl)", re.compile(r"_\[k\]")) > 100_000
