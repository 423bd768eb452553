"""--alloc and --leaks on each kernel: before Linux 6.6, each uprobe is a perf event."""

from harness import build_workload
from harness.allocators import UNLIMITED, expected_totals, site_totals
from harness.paths import ARCH


def test_forms_are_counted_in_a_shared_c_library(vm):
    program = vm.put(build_workload("heap/forms.c", "-fno-builtin"))
    result = vm.record("--alloc", "--leaks", "-c", 1, *UNLIMITED, "-o", "heap.pb.zst", "--",
                       program)
    for name, expected in zip(("alloc", "leaks"), expected_totals(result.stdout)):
        folded = vm.run("kprof", "report", "--sample-type", name, "heap.pb.zst").folded
        assert expected.total() and site_totals(folded, expected) == expected


def test_return_probes_pass_a_seccomp_filter_or_are_refused(vm):
    program = vm.put(build_workload("heap/filtered.c", "-fno-builtin"))
    result = vm.record("--alloc", "-c", 1, *UNLIMITED, "--", program)
    assert result.folded.count("allocates") == 1000
    if ARCH == "amd64":
        library = vm.put(build_workload("heap/release.c", "-shared", "-fPIC", name="release.so"))
        refused = vm.run("env", f"LD_PRELOAD={library}", "RELEASE=6.12.13", "kprof", "--alloc",
                         "--", program, status=1)
        assert "can end a process that uses seccomp" in refused.stderr
        assert "allocates" not in refused.stdout + refused.stderr
