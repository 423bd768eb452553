"""The Pythons that tests profile: Debian's, and conda-forge's for `make test-runtimes`."""

import re
from dataclasses import dataclass
from pathlib import Path

from ..conda import conda_prefix
from ..paths import ROOT, WORKLOADS
from ..sysroot import sysroot
from ..workload import build_workload

SCENES = WORKLOADS / "python" / "scenes.py"


def py_spy():
    return conda_prefix("py-spy", "py-spy") / "bin" / "py-spy"


def put_python(vm):
    """A command that runs scenes.py, with as little of Debian's Python as starts."""
    python = (sysroot() / "usr/bin/python3").resolve().name
    for name in "os.py", "encodings/__init__.py", "encodings/aliases.py", "encodings/utf_8.py":
        vm.put_installed(f"/usr/lib/{python}/{name}")
    return ["env", "PYTHONHASHSEED=1", vm.put_installed(f"/usr/bin/{python}"), "-S", "-Xutf8",
            vm.put(SCENES)]


@dataclass
class Python:
    prefix: Path
    version: str

    @classmethod
    def named(cls, name):
        """"debian", a version such as "3.12", or a free-threaded one such as "3.14t"."""
        if name != "debian":
            build = ["python-freethreading"] if name.endswith("t") else []
            build = build or (["python-gil"] if int(name[2:]) >= 13 else [])
            return cls(conda_prefix(f"python-{name}", f"python={name.rstrip('t')}", *build), name)
        return cls(Path("/usr"), Path("/usr/bin/python3").resolve().name.removeprefix("python"))

    @property
    def program(self):
        return self.prefix / "bin" / f"python{self.version}"

    @property
    def headers(self):
        return self.prefix / "include" / f"python{self.version}"

    def shared(self):
        """A command that runs the same Python from its shared library."""
        lib = self.prefix / "lib"
        return ["env", f"PYTHONHOME={self.prefix}",
                build_workload("python/embed.c", f"-L{lib}", f"-Wl,-rpath,{lib}",
                               f"-lpython{self.version}")]


def scene_frame(name, line=False):
    """Matches a function of scenes.py, which has its class before it from Python 3.11 on.

    With `line`, it must be at the line that is marked with its name.
    """
    lines = SCENES.read_text().splitlines()
    where = f":{[text.endswith(f'# at {name}') for text in lines].index(True) + 1}" if line else ""
    return re.compile(rf"^(.*\.)?{re.escape(name)} \(scenes\.py{where}\)$")


def build_with_kprof_source(workload, source, *flags):
    """A workload that is linked with one file of user/runtime/python."""
    return build_workload([workload, ROOT / "user/runtime/python" / source], f"-I{ROOT}/user",
                          f"-I{ROOT}/include", *flags)
