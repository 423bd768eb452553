"""The agent on a whole host that changes under it, with only its systemd unit's capabilities."""

import re

from harness import ROOT, build_workload, wait_for
from harness.vm import SKIP_STALLS

IN_MODULE = re.compile(r"^dummy_xmit_\[k\]$")


def as_the_unit_would(vm):
    """The oldest kernel gets the unit as it is, and the others the narrower set that it offers."""
    unit = (ROOT / "packaging/kprof-agent.service").read_text()
    kept = " ".join(re.findall(r"^CapabilityBoundingSet=(.*)", unit, re.M))
    if vm.version != "6.1":
        vm.run("sysctl kernel.perf_event_paranoid=2")
        kept = kept.replace("CAP_SYS_ADMIN", "")
    return [vm.put_installed("/usr/bin/setpriv"), "--no-new-privs", "--bounding-set",
            ",".join(["-all", *kept.lower().replace("cap_", "+").split()])]


def test_whole_host_with_a_module_loaded_and_a_cpu_plugged_in(boot_vm):
    vm = boot_vm()
    hot, flood = (vm.put(build_workload(name, SKIP_STALLS)) for name in ("hot.c", "flood.c"))
    online = "/sys/devices/system/cpu/cpu1/online"
    vm.run(f"echo 0 >{online}; mkdir /sys/fs/cgroup/late.service")
    agent = vm.start(*as_the_unit_would(vm), "/usr/bin/kprof", "agent", "--store", "/tmp/store",
                     "--interval", "1s", "-F", 49, log="/tmp/log")

    def report(*options):
        assert vm.run(f"kill -0 {agent}", status=None).status == 0, vm.get("/tmp/log")
        return vm.run("kprof", "report", "/tmp/store", *options).folded

    vm.run(f"until grep -q 'recording into' /tmp/log; do kill -0 {agent} || break; sleep 0.2; done")
    vm.run(f"echo 1 >{online}")
    vm.load_module("dummy")
    vm.run("ip address add 192.0.2.1/24 dev dummy0 && ip link set dummy0 up")

    def has_seen_both():
        vm.run(f"echo $$ >/sys/fs/cgroup/late.service/cgroup.procs; taskset 2 {hot} 0.5; "
               f"echo $$ >/sys/fs/cgroup/cgroup.procs; {flood} 192.0.2.2 0.5")
        folded = report("--group-by", "service_name")
        return folded.count("service_name=late", "main", "hot") > 10 and \
            folded.count("service_name=flood", "main", IN_MODULE)

    wait_for(has_seen_both, "samples from the new CPU and the new module", timeout=240)
    vm.run(f"rmmod dummy && echo 0 >{online} && cp {hot} /tmp/afterwards && /tmp/afterwards 0.5")
    vm.end(agent)
    assert vm.run("kprof report /tmp/store").folded.count("afterwards", "main", "hot") > 5
