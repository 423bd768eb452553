"""Debian's cloud kernels in QEMU, with a busybox root that tests copy programs into."""

from .guest import AS_NOBODY, SKIP_STALLS, STEADY, Vm
from .kernel import AS_5_15, KERNELS

__all__ = ["AS_5_15", "AS_NOBODY", "KERNELS", "SKIP_STALLS", "STEADY", "Vm"]
