"""A kernel with its modules, and the initramfs that it boots."""

import lzma
import os
import re
import shutil
import tempfile
from pathlib import Path

from ..debian import SUITE, unpacked
from ..paths import ARCH, HOST_ARCH
from ..process import run, tool
from . import checked

METAPACKAGES = {"6.1": "linux-image-cloud-{}", "6.12": "linux-image-6.12-cloud-{}"}
KERNELS = os.environ.get("KPROF_KERNELS", " ".join(METAPACKAGES)).split()
# Kernels that only some tests ask for, each with its suite and its metapackage.
FURTHER = {"5.10": ("bullseye", "linux-image-cloud-{}"), "6.1-rt": (SUITE, "linux-image-rt-{}")}
# Debian has no 5.15. In this guest, Vm.record() keeps kprof to the BPF features of that version.
AS_5_15 = "6.1-as-5.15"
INIT = Path(__file__).with_name("init.sh")


class Kernel:
    def __init__(self, version):
        if version == checked.VERSION:
            self.root = checked.checked_kernel()
        else:
            suite, package = FURTHER.get(version) or (SUITE, METAPACKAGES[version])
            self.root = unpacked(f"linux-{version}", ARCH, [package.format(ARCH)], depth="direct",
                                 suite=suite)
        self.image = next(self.root.glob("boot/vmlinuz-*"))

    def modules(self, *names):
        """The bytes of modules and of those they need, by name, in an order that loads.

        A name with no file is taken to be built in, and left out.
        """
        files = {path.name.split(".")[0].replace("-", "_"): path
                 for path in self.root.glob("lib/modules/**/*.ko*")}
        found = {}

        def add(name):
            if name in files and name not in found:
                data = files[name].read_bytes()
                data = lzma.decompress(data) if files[name].suffix == ".xz" else data
                for needed in re.search(rb"\0depends=([^\0]*)", data)[1].decode().split(","):
                    add(needed.replace("-", "_"))
                found[name] = data

        for name in names:
            add(name)
        return found

    def write_initramfs(self, path):
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            root.chmod(0o755)
            (root / "bin").mkdir()
            (root / "boot").mkdir()
            shutil.copy(_busybox(), root / "bin/busybox")
            shutil.copy(INIT, root / "init")
            (root / "init").chmod(0o755)
            shutil.copy(next(self.root.glob("boot/config-*")), root / "boot")
            for order, data in enumerate(self.modules("virtio_pci", "virtio_console").values()):
                (root / f"boot/{order:02}.ko").write_bytes(data)
            names = "".join(f"{file.relative_to(root)}\n" for file in sorted(root.rglob("*")))
            run("cpio", "-o", "-H", "newc", "-R", "0:0", "-O", path, input=names, cwd=root)


def _busybox():
    if ARCH == HOST_ARCH and run("ldd", tool("busybox"), status=None).returncode:
        return tool("busybox")
    return unpacked("busybox", ARCH, ["busybox-static"]) / "bin/busybox"
