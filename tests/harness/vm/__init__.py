"""Debian's cloud kernels in QEMU, with a busybox root that tests copy programs into."""

from .guest import Vm
from .kernel import KERNELS

__all__ = ["KERNELS", "Vm"]
