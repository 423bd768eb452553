"""The agent's unit, started by this host's systemd in a PID namespace of a VM."""

from pathlib import Path

import pytest

from harness import ROOT, build_workload, tool, wait_for
from harness.vm import KERNELS, Vm

UNITS = "/etc/systemd/system"
INSIDE = "nsenter -t $(pidof systemd) -p -m"
# The agent's own server stands in for Pyroscope: any answer shows that a push gets out.
OPTIONS = """KPROF_INTERVAL=1s
KPROF_LABEL="env=prod"
KPROF_LISTEN=7070
KPROF_PUSH=pyroscope://127.0.0.1:7070
"""


def start_systemd(vm):
    programs = [Path("/lib/systemd/systemd"), *Path("/usr/lib/systemd").glob("systemd-executor")]
    for program in *programs, tool("systemctl"):
        vm.put(program)
    vm.run(f"mkdir -p {UNITS} /etc/default /var/tmp /var/lib /var/cache /home")
    vm.write("/etc/machine-id", "1" * 32 + "\n")
    for target in "sysinit", "basic", "default":
        vm.write(f"{UNITS}/{target}.target", "[Unit]\nDefaultDependencies=no\n")
    vm.start("container=test unshare -pf --mount-proc /lib/systemd/systemd --log-target=kmsg")
    wait_for(lambda: "Startup finished" in vm.run("dmesg").stdout, "systemd to start", 180)


@pytest.mark.parametrize("version", KERNELS)
def test_the_agent_does_its_work_within_the_units_sandbox(version):
    with Vm(version) as vm:
        start_systemd(vm)
        vm.put_library("libmicrohttpd.so.12")
        vm.put_library("libcurl.so.4")
        vm.put(build_workload("hot.c"), "/tmp/private")
        vm.put(ROOT / "packaging/kprof-agent.service", f"{UNITS}/kprof-agent.service")
        vm.run(f"mkdir {UNITS}/kprof-agent.service.d")
        vm.write(f"{UNITS}/kprof-agent.service.d/log.conf",
                 "[Service]\nStandardError=append:/tmp/log\n")
        vm.write("/etc/default/kprof-agent", OPTIONS)
        # As on a host where another profiler has used up root's allowance for perf buffers.
        vm.run("sysctl kernel.perf_event_mlock_kb=0")
        vm.write("/etc/systemd/system.conf", "[Manager]\nDefaultLimitMEMLOCK=64K\n")
        online = "/sys/devices/system/cpu/cpu1/online"
        vm.run(f"echo 0 >{online}; {INSIDE} sh -c 'systemctl daemon-reload && "
               "systemctl start kprof-agent'")

        def log_has(text):
            log = vm.get("/tmp/log").decode()
            assert "kprof: " not in log
            return text in log

        def names_the_private_program():
            """It is another user's, is deleted, and runs on the CPU that came online later."""
            vm.run(f"{INSIDE} su nobody -c 'cp /tmp/private /tmp/gone && chmod 700 /tmp/gone && "
                   "exec 3</tmp/gone && rm /tmp/gone && taskset 2 /proc/self/fd/3 1'")
            stored = vm.run("kprof report /var/lib/kprof --label env=prod").folded
            return stored.count("main", "hot") > 5 and stored.count("do_syscall_64_[k]")

        wait_for(lambda: log_has("recording into /var/lib/kprof"), "the agent to start", 180)
        vm.run(f"echo 1 >{online}")
        wait_for(names_the_private_program, "its samples", 180)
        wait_for(lambda: log_has("127.0.0.1:7070 answered 405"), "a push", 180)
        assert vm.run("wget -qO- http://127.0.0.1:7070/healthz").stdout == "ok\n"
        ended = vm.run(f"{INSIDE} sh -c 'systemctl stop kprof-agent && "
                       "systemctl show -p Result -p NRestarts kprof-agent'")
        assert sorted(ended.stdout.split()) == ["NRestarts=0", "Result=success"]
        assert not vm.kernel_fault
