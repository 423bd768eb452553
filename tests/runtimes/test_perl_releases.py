"""The Perls of conda-forge and of Debian's other releases, one without threads, and a program."""

from pathlib import Path

import pytest

from e2e.runtimes.test_perl import *  # noqa: F401, F403 (they run with the `perl` below)
from harness import build_workload, run
from harness.paths import ROOT
from harness.runtimes.perls import IN_PERL, Perl

DEBIANS = ["bullseye", "trixie", "forky"]


@pytest.fixture(scope="module", params=["5.32", "5.44", "unthreaded", *DEBIANS])
def perl(request):
    return Perl.named(request.param)


@pytest.mark.parametrize("name", ["debian", "5.44", *DEBIANS])
def test_offsets_are_those_of_the_headers(name):
    program = build_workload(["perl/offsets.c", ROOT / "user/runtime/perl/versions.c"], "-w",
                             "-D_GNU_SOURCE", f"-I{ROOT}/user", f"-I{ROOT}/include",
                             f"-I{Perl.named(name).headers}")
    assert run(program).stdout == "49 checked\n"


def test_perlcritic_s_stacks_are_whole_and_have_perl_frames(kprof):
    """The process's start and end run no Perl code, and take about 15 ms."""
    sources = sorted(Path("/usr/share/perl5/Perl/Critic").glob("*.pm"))
    result = kprof.record("--", "perlcritic", "--quiet", *sources, status=None)
    good = result.folded.through(IN_PERL).where(lambda stack: "[truncated]" not in stack)
    print(f"{good.total} of {result.folded.total} are whole and have Perl's frames")
    assert good.total >= 0.99 * result.folded.total
    assert good.share("<main> (perlcritic)", "Perl::Critic::critique (Critic.pm)") > 0.4
