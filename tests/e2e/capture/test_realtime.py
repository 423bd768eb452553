"""PREEMPT_RT kernels, as their version and their types show them to kprof."""

import re

import pytest

from harness import run

TYPES = """typedef struct spinlock {{ struct rt_mutex_base {{ int owner; }} lock; }} spinlock_t;
typedef struct raw_spinlock {{ int raw_lock; }} raw_spinlock_t;
struct bpf_ringbuf {{ long mask; {} spinlock; }} ring;"""
DISGUISE = """echo '#1 SMP PREEMPT_RT' >version && mount --bind version /proc/sys/kernel/version &&
    mount --bind types.o /sys/kernel/btf/vmlinux && exec "$@" """


@pytest.fixture
def with_ring_lock(kprof):
    def disguise(lock_type):
        run("clang", "-target", "bpf", "-g", "-c", "-xc", "-", "-o", kprof.folder / "types.o",
            input=TYPES.format(lock_type))
        return ["unshare", "-m", "sh", "-c", DISGUISE, "sh"]

    return disguise


def test_ring_whose_lock_may_sleep_is_never_used(kprof, with_ring_lock):
    prefix = with_ring_lock("spinlock_t")
    assert "8b62645b09f8" in kprof.record("--", "touch", "ran", prefix=prefix, status=1).stderr
    assert not (kprof.folder / "ran").exists()
    assert re.search("^warn +PREEMPT_RT(.|\n)*^warn +capture +by plain perf events",
                     kprof("doctor", prefix=prefix).stdout, re.M)


def test_fix_is_seen_in_the_kernel_s_types(kprof, with_ring_lock):
    report = kprof("doctor", prefix=with_ring_lock("raw_spinlock_t"), status=None).stdout
    assert re.search("^ok +PREEMPT_RT", report, re.M)
