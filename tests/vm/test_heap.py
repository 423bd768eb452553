"""--alloc and --leaks on each kernel: before Linux 6.6, each uprobe is a perf event."""

from harness import build_workload
from harness.allocators import UNLIMITED, expected_totals, site_totals


def test_forms_are_counted_in_a_shared_c_library(vm):
    program = vm.put(build_workload("heap/forms.c", "-fno-builtin"))
    result = vm.record("--alloc", "--leaks", "-c", 1, *UNLIMITED, "-o", "heap.pb.zst", "--",
                       program)
    for name, expected in zip(("alloc", "leaks"), expected_totals(result.stdout)):
        folded = vm.run("kprof", "report", "--sample-type", name, "heap.pb.zst").folded
        assert expected.total() and site_totals(folded, expected) == expected
