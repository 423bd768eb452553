"""Each kernel shows moved code, whether or not it counts a process's changes of mappings."""

from harness import build_workload


def test_libraries_that_change_places_keep_their_own_names(vm):
    libraries = [vm.put(build_workload("names/member.c", "-shared", "-fPIC", "-nostdlib",
                                       f"-DHOT={hot}"), f"/tmp/{hot}.so")
                 for hot in ("first", "second")]
    folded = vm.record("-F", 199, "-U", "--no-inline", "--threads", "--",
                       vm.put(build_workload("names/mover.c")), "swap", *libraries).folded
    for ran, other in ("first", "second"), ("second", "first"):
        own = folded.where(lambda stack: stack[1].startswith(ran))
        assert own.count("work", ran) and not own.count(other)
