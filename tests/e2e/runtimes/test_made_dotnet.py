"""The reader of .NET on a program that passes for it. tests/runtimes has the real ones."""

import pytest

from harness.runtimes.dotnets import MADE_CLR_STACK, build_made_clr


def test_deep_stack_without_frame_pointers_is_whole_and_named(kprof, spawn):
    target = spawn(build_made_clr(), 100, ready="ready")
    result = kprof.record_pid(target.pid, "-U", "-F", 499)
    assert result.folded.through("_start").ending(*MADE_CLR_STACK).total > result.folded.total / 2


@pytest.mark.parametrize("options", [[], ["--no-interp"]])
def test_runtime_that_is_not_read_gets_no_names(kprof, options):
    program = kprof.folder / "app"
    version = b"Version 10." if options else b"Version 99."
    program.write_bytes(build_made_clr().read_bytes().replace(b"Version 10.", version))
    program.chmod(0o755)
    result = kprof.record("-o", "out.folded", *options, "--", program, 0.1)
    folded = kprof("report", "out.folded").folded
    assert folded.count("[unknown]_[j]") and not folded.frames & set(MADE_CLR_STACK)
    assert bool(result.stats["causes"]["dotnet_unsupported"]) == (not options)
    assert (".NET 99" in result.stderr) == (not options)
