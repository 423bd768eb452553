"""Setting the machine's real clock deletes nothing from a store or a cache."""

import time

from harness import build_workload

DAY = 86400


def test_a_jump_of_the_clock_deletes_nothing(boot_vm):
    vm = boot_vm()
    hot = vm.put(build_workload("hot.c"))
    target = vm.start(hot, 600)

    def set_clock(days):
        vm.run(f"date -s @{int(time.time()) + days * DAY}")

    def recordings():
        return set(vm.run("ls /tmp/store/*/*.pb.zst", status=None).stdout.split())

    kept = set()

    def record_more():
        """Waits for two more recordings, so that retention has run since the call."""
        kept.update(recordings())
        goal = len(kept) + 2
        vm.run(f"until [ $(ls /tmp/store/*/*.pb.zst | wc -l) -ge {goal} ]; do "
               f"kill -0 {agent} || break; sleep 0.1; done")
        assert kept < (found := recordings()), vm.get("/tmp/log")
        kept.update(found)

    def start_agent():
        return vm.start("kprof", "agent", "--store", "/tmp/store", "--interval", "300ms", "-p",
                        target, log="/tmp/log")

    agent = start_agent()
    record_more()
    for days in 8, -400, 0:
        set_clock(days)
        record_more()
    vm.end(agent, signal="KILL")
    set_clock(400)
    agent = start_agent()
    record_more()
    vm.end_processes()

    set_clock(0)
    vm.run(f"kprof cache add {hot}")
    for days in 400, 400, -400, 0:
        set_clock(days)
        vm.run(f"kprof cache prune && kprof cache list | grep hot && kprof cache add {hot}")
