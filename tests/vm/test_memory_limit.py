"""In a memory cgroup, where going over the limit is fatal."""

from harness import Folded, build_workload


def test_the_whole_hosts_waits_are_recorded_in_33_megabytes(vm):
    vm.start(vm.put(build_workload("hot.c")))
    result = vm.run("""cd /sys/fs/cgroup && echo +memory >cgroup.subtree_control && mkdir small &&
                       echo 33M >small/memory.max &&
                       sh -c 'echo $$ >small/cgroup.procs && exec kprof -a --wall -d 0.3' &&
                       rmdir small""")
    assert Folded(result.stdout).count("main", "hot")
