"""Files whose inode numbers repeat, on btrfs and overlayfs, never lend each other their names."""

import pytest

from harness import build_workload
from harness.vm import SKIP_STALLS

# For a script that kprof runs.
UNTIL_KPROF_HAS_THE_FILE = "until ls -l /proc/$PPID/fd | grep -q '/app$'; do sleep 0.1; done"


@pytest.fixture
def twins(vm):
    for name in "alpha", "omega":
        vm.put(build_workload("names/twin.c", f"-DHOT={name}", "-no-pie", SKIP_STALLS),
               f"/tmp/{name}")
    vm.load_module("overlay")
    yield
    vm.end_processes()
    vm.run("for m in merged lower1 lower2 fs; do umount -l $m; done", status=None)


def names(vm, script, late=False):
    """Which hot functions each process is said to have run. `late` stops kprof meanwhile."""
    if late:
        script = f"kill -STOP $PPID; {script}; kill -CONT $PPID; sleep 0.3"
    folded = vm.record("-F", 99, "-U", "--no-inline", "--", "sh", "-c", script).folded
    found = {}
    for process in "old", "new":
        own = folded.where(lambda stack: stack[0] == process)
        assert own.total > 5
        found[process] = {hot for hot in ("alpha", "omega") if own.count(hot)}
    return found


def check(vm, scripts, reset):
    """Read at once, both are named. Read after the first has gone, it has its names or none."""
    at_once = scripts[0].replace("./old 300", f"./old 300; {UNTIL_KPROF_HAS_THE_FILE}")
    assert names(vm, at_once) == {"old": {"alpha"}, "new": {"omega"}}
    for script in scripts:
        vm.run(reset)
        late = names(vm, script, late=True)
        assert late["old"] <= {"alpha"} and late["new"] <= {"omega"}, script


def test_btrfs_snapshot_that_takes_its_origin_s_path(vm, twins):
    vm.load_module("btrfs")
    vm.load_module("loop")
    btrfs, mkfs = vm.put_installed("/bin/btrfs"), vm.put_installed("/sbin/mkfs.btrfs")
    vm.run(f"""set -e; truncate -s 128M disk; {mkfs} -q disk; mkdir -p fs merged
        mount -o loop disk fs
        cd fs; {btrfs} -q subvolume create live; cp ../alpha live/app
        {btrfs} -q subvolume snapshot live next; cat ../omega >next/app
        [ $(stat -c %i live/app) = $(stat -c %i next/app) ]
        cd ..; ln -sf fs/live/app old; ln -sf fs/live/app new""")
    swap = "mv fs/live fs/past; mv fs/next fs/live; mv fs/past fs/next"
    living = f"{swap}; exec ./new 300 /bin/sh -c 'touch ran; exec sleep 1'"
    check(vm, [f"./old 300; {swap}; ./new 300",
               f'./old 300 /bin/sh -c "{living}" & until rm ran; do sleep 0.2; done'], swap)

    vm.run(swap + "; sleep 0.1")
    assert names(vm, "./old 300; ./new 300", late=True) == {"old": {"alpha"}, "new": {"alpha"}}

    vm.run("ln -sf merged/app old; ln -sf merged/app new; mkdir fs/empty")
    mount = "mount -t overlay none -o lowerdir=fs/{}:fs/empty merged".format
    script = f"{mount('live')}; ./old 300; umount -l merged; {mount('next')}; ./new 300"
    check(vm, [script], "umount -l merged")


def test_overlay_whose_layer_is_exchanged_for_one_with_the_same_numbers(vm, twins):
    vm.run("""set -e; mkdir -p lower1 lower2 empty merged
        mount -t tmpfs none lower1; mount -t tmpfs none lower2
        cp alpha lower1/app; cp omega lower2/app
        [ $(stat -c %i lower1/app) = $(stat -c %i lower2/app) ]
        ln -sf merged/app old; ln -sf merged/app new""")
    mount = "mount -t overlay none -o lowerdir={}:empty merged".format
    script = f"{mount('lower1')}; ./old 300; umount -l merged; {mount('lower2')}; ./new 300"
    late = names(vm, script, late=True)
    assert late["old"] <= {"alpha"} and late["new"] <= {"omega"}


def test_library_that_an_overlay_has_copied_up_and_rewritten(vm, twins):
    host = vm.put(build_workload("names/plugin_host.c"))
    for name in "alpha", "omega":
        vm.put(build_workload("names/plugin.c", "-shared", "-fPIC", f"-DHOT={name}",
                              name="plugin.so"), f"/tmp/{name}.so")
    vm.run("""set -e; mkdir -p base upper work merged; cp alpha.so base/lib.so
        mount -t overlay none -o lowerdir=base,upperdir=upper,workdir=work merged""")

    def start():
        pid = vm.start(host, 600, "/tmp/merged/lib.so")
        vm.run(f"until grep -q lib.so /proc/{pid}/maps; do sleep 0.1; done")
        return pid

    def record(pid):
        return vm.record("-F", 99, "-U", "--no-inline", "-d", 1, "-p", pid).folded

    old = start()
    assert record(old).share("alpha") > 0.5
    vm.run("cat omega.so >merged/lib.so")
    new = start()
    vm.run(f"kill -STOP {new}")  # so that each has a CPU to itself while it is sampled
    rewritten = record(old)
    assert rewritten.total > 5 and not rewritten.count("omega")
    vm.run(f"kill -STOP {old}; kill -CONT {new}")
    assert record(new).share("omega") > 0.5
