"""The programs of the truth check: shell commands that are repeated until they are killed.

A command may name the INPUTS, which are made in its folder, and the VALUES in braces.
"""

import math
import random
import re
import shlex
import struct
import sys
import sysconfig
import wave
from pathlib import Path

from ..conda import conda_prefix
from ..paths import BUILD, ROOT, WORKLOADS
from ..process import free_port, run, tool
from ..workload import build_workload

LIBS = "/usr/lib/x86_64-linux-gnu"
WIDTH, HEIGHT = 352, 288
# PostgreSQL refuses to run as root, and leaves shared memory behind when it is killed.
NOT_ROOT = "unshare --user --ipc"

SQL = """
create table t(a integer primary key, b text, c real);
insert into t with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000)
    select i, cast(i * 7919 % 5003 as text), i / 7.0 from n;
create index by_b on t(b);
select count(*), sum(x.c) from t x join t y on x.b = y.b group by x.a % 13 order by 2;
drop table t;
"""

POSTGRES_SQL = """
create table t(a integer primary key, b varchar(20), c real);
insert into t select i, md5(concat(i % 5003))::varchar(8), i / 7.0 from generate_series(1, 20000) i;
create index by_b on t(b);
select count(*), sum(x.c) from t x join t y on x.b = y.b group by x.a % 13 order by 2;
drop table t;
"""

MARIADB_SQL = """
create database if not exists d;
use d;
create or replace table t(a integer primary key, b varchar(32), c real, key(b));
insert into t select seq, md5(seq % 5003), seq / 7.0 from seq_1_to_20000;
create or replace table u select x.a % 13 g, sum(x.c) from t x join t y using(b) group by g;
"""

NUMPY = """
import numpy
matrix = numpy.random.default_rng(1).random((300, 300))
while True:
    numpy.linalg.solve(matrix, numpy.exp(matrix) @ numpy.sort(matrix))
    numpy.fft.fft2(matrix)
"""

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{ access_log off; gzip on; gzip_types *; client_body_temp_path .; proxy_temp_path .;
    fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen 127.0.0.1:{port}; root .; }} }}
"""

LIGHTTPD = """
server.bind = "127.0.0.1"
server.port = {port}
server.document-root = var.CWD
"""


def picture(shift, channels=1):
    noise = random.Random(shift)
    return bytes((x + 3 * shift) * (y - shift) // 64 % 200 + noise.randrange(12)
                 for y in range(HEIGHT) for x in range(WIDTH * channels))


def write_video(path):
    frames = [picture(shift) for shift in range(6)]
    path.write_bytes(f"YUV4MPEG2 W{WIDTH} H{HEIGHT} F25:1 Ip A1:1 C420jpeg\n".encode() + b"".join(
        b"FRAME\n" + frame + frame[::2] for frame in (frames + frames[-2:0:-1]) * 3))


def write_sound(path):
    noise = random.Random(1)
    second = b"".join(struct.pack("<h", int(9000 * math.sin(i * i / 9e5)) + noise.randrange(900))
                      for i in range(96000))
    with wave.open(str(path), "wb") as file:
        file.setparams((2, 2, 48000, 0, "NONE", ""))
        file.writeframes(second * 20)


def write_text(path):
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    path.write_bytes(b"".join(source.read_bytes() for source in sources))


def write_encoded(*command):
    def write(path):
        write_video(path.with_name("video.y4m"))
        run(*command, "-o", path, "video.y4m", cwd=path.parent)
    return write


def write_grammar(path):
    levels = range(60)
    path.write_text("%token END ATOM OPEN CLOSE " + " ".join(f"OP{i}" for i in levels) +
                    "\n%start <unit> top\n%%\ntop: e0 END {}\n" +
                    "".join(f"e{i}: e{i} OP{i} e{i + 1} {{}} | e{i + 1} {{}}\n" for i in levels) +
                    f"e{len(levels)}: ATOM {{}} | OPEN e0 CLOSE {{}}\n")


def write_pascal(path):
    path.write_text("unit sums; interface implementation\n" + "".join(
        f"function f{i}(a: longint): longint; var k: longint; begin f{i} := 0;\n"
        f"for k := 1 to a do if k mod {i + 2} = 1 then f{i} := f{i} + k * a end;\n"
        for i in range(1500)) + "end.\n")


def write_cluster(path):
    if not path.exists():
        run(*NOT_ROOT.split(), VALUES["conda"]() / "initdb", "--no-sync", "-U", "truth",
            "-c", "dynamic_shared_memory_type=mmap", "-c", "fsync=off", path)


def write_blas_test(path):
    """The test suite's own input, with the largest matrices that it takes."""
    text = Path(f"{LIBS}/blas/dblat3.in").read_text()
    path.write_text(re.sub(r".*(?=VALUES OF N\n)(?<!NUMBER OF )", "17 31 40 48 64 65 ", text))


INPUTS = {
    "text.txt": write_text,
    "video.y4m": write_video,
    "video.av1": write_encoded("aomenc", "--cpu-used=8", "--rt", "--ivf"),
    "video.vp9": write_encoded("vpxenc", "--cpu-used=8", "--rt", "--ivf"),
    "sound.wav": write_sound,
    "picture.ppm": lambda path: path.write_bytes(
        f"P6\n{WIDTH} {HEIGHT * 16}\n255\n".encode() + picture(0, 3) * 16),
    "grammar.mly": write_grammar,
    "sums.pas": write_pascal,
    "blas.in": write_blas_test,
    "work.sql": lambda path: path.write_text(SQL),
    "postgres.sql": lambda path: path.write_text(POSTGRES_SQL),
    "mariadb.sql": lambda path: path.write_text(MARIADB_SQL),
    "cluster": write_cluster,
    "matrices.py": lambda path: path.write_text(NUMPY),
    "page.html": lambda path: path.write_bytes((ROOT / "README.md").read_bytes()),
    "hello.zig": lambda path: path.write_text(
        'pub fn main() void { @import("std").debug.print("{d}", .{1.5}); }\n'),
    "latin.txt": lambda path: path.write_text("gallia est omnis divisa in partes tres\n" * 500),
}
CONFIGS = {"nginx.conf": NGINX, "lighttpd.conf": LIGHTTPD}


def build_pascal():
    folder = BUILD / "workloads" / "pascal"
    folder.mkdir(parents=True, exist_ok=True)
    run("fpc", "-O2", f"-FE{folder}", WORKLOADS / "unwind/busy.pas")
    return folder / "busy"


VALUES = {
    "root": lambda: ROOT,
    "workloads": lambda: WORKLOADS,
    "libs": lambda: LIBS,
    "python": lambda: sys.executable,
    "rustc": lambda: Path(run("rustc", "--print", "sysroot").stdout.strip()) / "bin/rustc",
    "nginx": lambda: tool("nginx"),
    "mariadbd": lambda: tool("mariadbd"),
    "lighttpd": lambda: tool("lighttpd"),
    "busy_go": lambda: build_workload("unwind/busy.go"),
    "digests_go": lambda: build_workload("unwind/digests.go"),
    "busy_cc": lambda: build_workload("unwind/busy.cc", "-g0"),
    "busy_pas": build_pascal,
    "formats_musl": lambda: build_workload("unwind/formats.c", cc="musl-gcc"),
    "formats_static": lambda: build_workload("unwind/formats.c", "-static", cc="musl-gcc"),
    "conda": lambda: conda_prefix("truth", "openssl", "zstd", "libdeflate", "postgresql",
                                  "numpy") / "bin",
    "ocaml": lambda: conda_prefix("ocaml-5", "ocaml=5"),
    "zig": lambda: next((conda_prefix("zig", "zig") / "bin").glob("*-zig")),
}


def speed(options):
    return f"speed -seconds 1 -elapsed -bytes 4096 {options}"


def served(server, client):
    """The server is started once, and the client fails until that listens."""
    return f'[ "$server" ] || {{{{ {server} & server=$!; }}}}; {client} || sleep 0.1'


def blas(folder):
    return f"LD_LIBRARY_PATH={{libs}}/{folder} {{libs}}/blas/xblat3d <blas.in"


WRK = "wrk -t1 -c4 -d60 -H 'Accept-Encoding: gzip' http://127.0.0.1:{port}/page.html"

PROGRAMS = {
    # Crypto
    "openssl-gcm": f"openssl {speed('-evp aes-256-gcm')}",
    "openssl-chacha": f"openssl {speed('-evp chacha20-poly1305')}",
    "openssl-keys": "openssl genrsa 2048; openssl genpkey -algorithm ed25519; "
                    "openssl speed -seconds 1 -elapsed ecdhp256",
    "openssl-digests": "for d in sha1 sha256 sha512 sha3-256 md5; do openssl $d text.txt; done",
    "openssl-conda": f"{{conda}}/openssl {speed('-evp aes-128-gcm')}",
    "gpg": "gpg --homedir . --batch --passphrase x --pinentry-mode loopback --no-autostart "
           "--s2k-count 9999999 --cipher-algo camellia256 -z0 -c <text.txt",
    "nettle": "for d in sha1 sha256 sha512 sha3_256 md5; do nettle-hash -a $d text.txt; done",
    "minisign": "minisign -fWG -p key.pub -s key; minisign -S -s key -m text.txt",
    "pari-gmp": "echo '3^300000 * 7^200000 % 11^100000; factor(2^149 - 1); exp(Pi)' | "
                "gp -qf -D realprecision=9000",
    # Compression
    "lz4": "lz4 -9 <text.txt | lz4 -d",
    "xz": "xz -T2 -3 <text.txt",
    "zstd": "zstd -9 <text.txt | zstd -d",
    "zstd-conda": "{conda}/zstd -3 <text.txt | {conda}/zstd -d",
    "libdeflate-conda": "{conda}/libdeflate-gzip -c text.txt",
    "bzip2": "bzip2 <text.txt",
    "brotli": "brotli -q 9 <text.txt",
    # Codecs
    "x264": "x264 --threads 2 -o out.264 video.y4m",
    "x265": "x265 --preset fast --pools 2 -o out.265 video.y4m",
    "dav1d": "dav1d --threads 2 --muxer null -o - -i video.av1",
    "svt-av1": "SvtAv1EncApp --lp 1 --preset 8 -i video.y4m -b out.ivf",
    "rav1e": "rav1e -y --threads 2 -s 10 -o out.ivf video.y4m",
    "ffmpeg": "ffmpeg -nostdin -v error -threads 1 -stream_loop 20 -i video.vp9 -i sound.wav "
              "-vf scale=640:-2 -c:v mpeg4 -c:a aac -f matroska -",
    "vp9": "vpxdec --md5 video.vp9",
    "jpeg": "cjpeg picture.ppm | djpeg",
    "webp": "cwebp picture.ppm -o -",
    "flac": "flac -8 -c sound.wav",
    "lame": "lame sound.wav -",
    "opus": "opusenc sound.wav -",
    # BLAS, called by its test suite in Fortran and by NumPy
    "openblas": blas("openblas-serial"),
    "blis": blas("blis-serial"),
    "fortran-blas": blas("blas"),
    "numpy-conda": "OPENBLAS_NUM_THREADS=1 {conda}/python matrices.py",
    # Databases and web servers, with their clients
    "postgres-conda": f"{NOT_ROOT} {{conda}}/postgres --single -D cluster postgres <postgres.sql",
    "mariadb": "{mariadbd} --no-defaults --bootstrap -u root --datadir=$PWD <mariadb.sql",
    "sqlite": "sqlite3 <work.sql",
    "redis": served("redis-server --bind 127.0.0.1 --port {port} --save ''",
                    "redis-benchmark -h 127.0.0.1 -p {port} -P 32 -n 5000 -q"),
    "nginx": served("{nginx} -e stderr -p . -c nginx.conf", WRK),
    "lighttpd": served("{lighttpd} -D -f lighttpd.conf", WRK),
    # Compilers
    "gcc": "g++ -O2 -S -o - {workloads}/unwind/busy.cc",
    "clang": "clang++ -O2 -S -o - {workloads}/unwind/busy.cc",
    "rustc": "{rustc} -O --emit asm -o out.s {workloads}/unwind/busy.rs",
    # Interpreters
    "python": "{python} -m tokenize text.txt",
    "perl": "perl -ne '$n{{lc $_}}++ for /\\w+/g; END {{ print sort keys %n }}' text.txt",
    # By other languages' compilers
    "c++": "{busy_cc} 60",
    "go": "{busy_go} 60",
    "go-crypto": "{digests_go}",
    "rust-ripgrep": "rg -c '\\b\\w+ing\\s+\\w+\\b' text.txt {root}/user",
    "ocaml-menhir": "menhir --canonical --table grammar.mly",
    "ocaml5-conda": "{ocaml}/bin/ocamlopt.opt -c -o m.cmx -w -a -stop-after scheduling "
                    "-I {ocaml}/lib/ocaml -intf-suffix .no {ocaml}/lib/ocaml/camlinternalFormat.ml",
    "zig-conda": "{zig} build-obj -fno-emit-bin --cache-dir . --global-cache-dir . hello.zig",
    "pascal-fpc": "fpc -O2 -s sums.pas",
    "ada-words": "whitakers-words latin.txt out.txt",
    "d-dustmite": "dustmite --dump --no-optimize --split '*:words' text.txt",
    # Single-stepped throughout, since they have no tables or are over too soon
    "haskell-shellcheck": "shellcheck {root}/scripts/*.sh || :",
    "pascal-program": "{busy_pas}",
    "musl-static": "{formats_static}",
    "musl-loader": "{formats_musl}",
    "glibc-loader": "clang --version",
}
METHODS = {"haskell-shellcheck": "middle", "pascal-program": "entry", "musl-static": "entry",
           "musl-loader": "entry", "glibc-loader": "entry"}


def method_of(name):
    return METHODS.get(name, "timer")


def command_of(name, folder, repeated=True):
    """Makes the inputs in `folder`, where the command is to run. It ends if the program fails."""
    script = PROGRAMS[name]
    values = {key: value() for key, value in VALUES.items() if f"{{{key}}}" in script}
    values["port"] = free_port()
    for file, write in INPUTS.items():
        if file in script:
            write(folder / file)
    for file, text in CONFIGS.items():
        if file in script:
            (folder / file).write_text(text.format(**values))
    script = script.format(**values)
    if not repeated:
        program, *args = shlex.split(script)
        return [tool(program), *args]
    return ["sh", "-ec", f"while :; do {script}; done >/dev/null"]
