"""The PHPs that tests profile: Debian's, and others for `make test-runtimes`."""

import re
import socket
import struct
from dataclasses import dataclass
from pathlib import Path

from ..conda import conda_prefix
from ..debian import locked, source_tree, unpacked
from ..folded import Folded
from ..paths import CACHE, HOST_ARCH, WORKLOADS
from ..process import run, wait_for

SCENES = WORKLOADS / "php" / "scenes.php"
IN_PHP = re.compile(r"\.php(:\d+)?\)$")
OPCACHE = ["-dopcache.enable_cli=1", "-dopcache.file_update_protection=0"]
MODES = {"plain": [], "opcache": OPCACHE,
         **{jit: [*OPCACHE, "-dopcache.jit_buffer_size=8M", f"-dopcache.jit={jit}"]
            for jit in ("tracing", "function")}}


def build_threaded():
    """The prefix of a minimal threaded PHP 8.4 and its libphp.so, which no package has."""
    prefix = CACHE / "php8.4-threaded"
    library = prefix / "lib/libphp.so"
    with locked(prefix):
        if not library.exists():
            source = source_tree("php8.4", "trixie", is_patched=False)
            # A shared library by PHP's own rules would compile each file twice.
            for step in ([source / "configure", f"--prefix={prefix}", "--enable-zts",
                          "--disable-all", "--enable-opcache", "--enable-embed=static",
                          "--disable-cgi", "--disable-phpdbg", "CFLAGS=-O0 -fPIC"],
                         ["make", "Zend/zend_execute.lo", "EXTRA_CFLAGS=-O1"],
                         ["make", "install"],
                         ["cc", "-shared", "-o", library, "-Wl,--whole-archive",
                          prefix / "lib/libphp.a", "-Wl,--no-whole-archive", "-lm"]):
                run(*step, cwd=source, timeout=3600)
    return prefix


@dataclass
class Php:
    version: str
    prefix: Path
    program: Path
    loader: tuple = ()

    @classmethod
    def named(cls, name):
        """"debian", "threaded", or a version: 8.4 is Debian 13's, the rest are conda-forge's."""
        if name == "threaded":
            prefix = build_threaded()
            return cls("8.4", prefix, prefix / "bin/php")
        if name == "debian":
            program = Path("/usr/bin/php").resolve()
            return cls(program.name.removeprefix("php"), Path("/usr"), program)
        if name != "8.4":
            prefix = conda_prefix(f"php-{name}", f"php={name}")
            return cls(name, prefix, prefix / "bin/php")
        prefix = unpacked("php8.4", HOST_ARCH, ["php8.4-cli"], "all", suite="trixie") / "usr"
        loader = next(prefix.glob("lib/*/ld-linux*"))
        return cls(name, prefix, prefix / "bin/php8.4", (loader, "--library-path", loader.parent))

    @property
    def includes(self):
        """The compiler's options for its headers."""
        root = self.prefix
        if self.program.name != "php":
            suite = "trixie" if self.loader else "bookworm"
            package = f"php{self.version}-dev"
            root = unpacked(package, HOST_ARCH, [package], suite=suite) / "usr"
        headers = next(root.glob("include/php/**/Zend")).parent
        return [f"-I{headers / part}" for part in (".", "main", "Zend", "TSRM")]

    def options(self, mode):
        """One of MODES, with no php.ini. From 8.5 on opcache is linked in."""
        found = [] if mode == "plain" else self.prefix.glob("lib/php/**/opcache.so")
        return ["-n", *(f"-dzend_extension={path}" for path in found), *MODES[mode]]

    def command(self, mode="plain"):
        return [*self.loader, self.program, *self.options(mode)]

    def has_jit_on(self, mode):
        code = "echo (int)(opcache_get_status()['jit']['on'] ?? 0);"
        return run(*self.command(mode), "-r", code).stdout == "1"


def scene_frames(*names):
    return [f"{name} (scenes.php)" for name in names]


def scene_line(name):
    """A function of scenes.php, at the line that is marked with its name."""
    marks = [text.endswith(f"// at {name}") for text in SCENES.read_text().splitlines()]
    return f"{name} (scenes.php:{marks.index(True) + 1})"


def only(folded, is_kept):
    """The stacks with only some of their frames."""
    kept = Folded()
    for stack, count in folded.stacks.items():
        kept.stacks[tuple(filter(is_kept, stack))] += count
    return kept


class Fpm:
    """Debian's FPM, on a socket in `folder`."""

    def __init__(self, spawn, folder, *options, workers=2, requests_each=0):
        self.socket = folder / "fpm.sock"
        (folder / "fpm.conf").write_text(
            f"[global]\nerror_log={folder}/fpm.log\n[pool]\nlisten={self.socket}\npm=static\n"
            f"pm.max_children={workers}\npm.max_requests={requests_each}\n")
        self.pid = spawn(f"/usr/sbin/php-fpm{Php.named('debian').version}", "-FR", "-y",
                         folder / "fpm.conf", *options).pid
        wait_for(self.socket.exists, "FPM")

    def get(self, script, **variables):
        """All that FPM answers, with FastCGI's framing."""
        def record(kind, body=b""):
            return struct.pack(">BBHHxx", 1, kind, 1, len(body)) + body

        pairs = [(name.encode(), str(value).encode()) for name, value in
                 {"SCRIPT_FILENAME": script, "REQUEST_METHOD": "GET", **variables}.items()]
        body = b"".join(struct.pack(">II", 1 << 31 | len(name), 1 << 31 | len(value)) + name + value
                        for name, value in pairs)
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(300)
            connection.connect(str(self.socket))
            connection.sendall(record(1, struct.pack(">H6x", 1)) + record(4, body) + record(4)
                               + record(5))
            return connection.makefile("rb").read()
