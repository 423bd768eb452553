"""Each error or warning that says what to type is provoked, and goes when that is typed."""

import json
import re
import struct
from pathlib import Path

import pytest

from harness import ROOT, WORKLOADS, Kprof, Processes, build_workload, free_port, run
from harness.advice import Advice, Case, host_shell
from harness.elf_files import build_id

PROTO = ROOT / "user/format/pprof"
QUIET = "-q -o /dev/null"
BRIEF = f"{QUIET} -d 50ms"

COMMAND_LINE = [
    Case(Advice("unknown command '{}': did you mean kprof {}?"),
         "kprof reprot a.txt", "kprof {1} a.txt"),
    Case(Advice("did you mean kprof -p {}?"), "kprof $sleeper", f"kprof -p {{0}} {BRIEF}"),
    Case(Advice("to profile a program, use kprof -- {}; see kprof --help"),
         "kprof /bin/true", "kprof -- {0}", "kprof --help | grep 'kprof -- '"),
    Case(Advice("unknown option {}: did you mean --{}?"),
         "kprof report --revrese a.txt", "kprof report --{1} a.txt"),
    Case(Advice("unknown option {}: see kprof {} --help"),
         "kprof report --zzzzzz a.txt", "kprof {1} --help | grep -e --reverse"),
    Case(Advice("unexpected argument '{}': see kprof {} --help"),
         "kprof doctor now", "kprof {1} --help | grep -F '[options]'"),
    Case(Advice("did you mean '{}'?"), "kprof report a.txt -f svgg", "kprof report a.txt -f {0}"),
    Case(Advice("there is no 'cache {}'; did you mean {}?"), "kprof cache lsit", "kprof cache {1}"),
    Case(Advice("-U and -K together leave no frames: give one, or neither"),
         "kprof report -U -K a.txt", *(f"kprof report {one} a.txt" for one in ("-U", "-K", ""))),
    Case(Advice("-F and -c both set the rate: give one"), "kprof -F 99 -c 10000000 -- true",
         "kprof -F 99 -- true", "kprof -c 10000000 -- true"),
    Case(Advice("--wall already includes --off-cpu: give one"), "kprof --wall --off-cpu -- true",
         "kprof --wall -- true", "kprof --off-cpu -- true"),
    Case(Advice("this run has none: use -c, or add -e cpu-clock"), "kprof --resident -F 9 -- true",
         "kprof --resident -c 500000 -- true", "kprof --resident -F 9 -e cpu-clock -- true"),
    Case(Advice("M could be minutes or months: write {}m or {}d"), "kprof cache prune --max-age 3M",
         "kprof cache prune --max-age {0}m", "kprof cache prune --max-age {1}d"),
    Case(Advice("months and years vary in length: write {}d"),
         "kprof cache prune --max-age 1y", "kprof cache prune --max-age {0}d"),
    Case(Advice("for a time since 1970, write @{}, in seconds"),
         "kprof report $run --since 1500000000000", "kprof report $run --since @{0} | grep main"),
    Case(Advice("write {} for that {}, or {}s for seconds ago"),
         "kprof report $run --since 20200102",
         "kprof report $run --since {0} | grep main", "kprof report $run --since {2}s | grep main"),
    Case(Advice("give one source: --kernel, --kallsyms FILE, --elf FILE,"
                " -p PID or --perf-map FILE"),
         "kprof symbolize 10", "kprof symbolize --elf $hot 10", "kprof symbolize -p $sleeper 10",
         "kprof symbolize --kernel 10", "kprof symbolize --kallsyms /proc/kallsyms 10",
         "echo '10 8 name' >map; kprof symbolize --perf-map map 10"),
    Case(Advice("give either --name or addresses"), "kprof symbolize --elf $hot --name main 10",
         "kprof symbolize --elf $hot --name main", "kprof symbolize --elf $hot 10"),
    Case(Advice("for a name, use --name"),
         "kprof symbolize --elf $hot main", "kprof symbolize --elf $hot --name main"),
]

TARGETS = [
    Case(Advice("give -p PID, --name NAME, --cgroup PATH, -a or -- COMMAND"), "kprof record",
         f"kprof -p $sleeper {BRIEF}", f"kprof --name kprof-none-such {BRIEF}",
         f"kprof --cgroup $cgroup {BRIEF}", "kprof record -- true"),
    Case(Advice("join PIDs with commas"),
         "kprof -p $sleeper $$", f"kprof -p $sleeper,$$ {BRIEF}"),
    Case(Advice("give a target or a command"), "kprof -p $sleeper true",
         f"kprof -p $sleeper {BRIEF}", "kprof -- true"),
    Case(Advice("-p, --name, --unit, --container, --cgroup and -a exclude each other: give one"),
         "kprof -p $sleeper --cgroup $cgroup", f"kprof --cgroup $cgroup {BRIEF}"),
    Case(Advice("for a running process, use -p {}"), "kprof -- $sleeper",
         f"kprof -p {{0}} {BRIEF}"),
    Case(Advice("for kprof {}, put the options after it"),
         "kprof -o b.txt report a.txt", "kprof {0} -o b.txt a.txt"),
    Case(Advice("command not found; try ./{}"), "cp /bin/true here; kprof -- here",
         "kprof -- ./{0}"),
    Case(Advice("; sudo has its own PATH, so give the whole path"),
         "SUDO_UID=0 kprof -- hot 0", "SUDO_UID=0 kprof -- $hot 0"),
    Case(Advice("is a thread of process {}; use -p {} or -t {}"), "kprof -p $thread",
         f"kprof -p {{1}} {BRIEF}", f"kprof -t {{2}} {BRIEF}"),
    Case(Advice("find it with ps or pgrep"), "kprof -p 4194305",
         f"kprof -p $(pgrep -s $sleeper -x sleep) {BRIEF}",
         f"kprof -p $(ps -o pid= -s $sleeper) {BRIEF}"),
    Case(Advice("find it with ps -eL"), "kprof -t 4194305",
         "kprof -t $(ps -eL | awk -v pid=$threaded '$1 == pid"
         " && $2 != pid {{ print $2 }}') " + BRIEF),
    Case(Advice("cannot be sampled; use -p"),
         "unshare -m sh -c 'umount -l -a -t cgroup,cgroup2; kprof --cgroup any'",
         f"unshare -m sh -c 'umount -l -a -t cgroup,cgroup2; kprof -p $sleeper {BRIEF}'"),
    Case(Advice("may not read the memory map of process {}; use sudo"),
         "cp $(command -v kprof) $public; as_nobody $public/kprof symbolize -p $sleeper 10",
         "kprof symbolize -p {0} 10"),
]

OUTPUTS = [
    Case(Advice("end it in {}or give -f"), "kprof report a.txt -o a.png", "{again} -f svg",
         "for end in $(echo {0} | tr -d ,); do kprof report $run -o b$end || exit; done"),
    Case(Advice("write it to a file with -o FILE"),
         "script -qec 'kprof report a.txt -f pprof' /dev/null | unwrap",
         "script -qec 'kprof report a.txt -f pprof -o b' /dev/null"),
    Case(Advice("is an input too: write to another file"),
         "kprof report a.txt -f svg -o a.txt", "kprof report a.txt -f svg -o b.txt"),
    Case(Advice("name another file with -o"), "kprof --stats - -- true",
         "kprof --stats - -o b.txt -- true"),
    Case(Advice("; create its directory first"), "kprof report a.txt -o new/b.txt",
         "mkdir new; {again}"),
    Case(Advice("; choose another place"),
         "mkdir ro; unshare -m sh -c 'mount -r -t tmpfs none ro; kprof report a.txt -o ro/b.txt'",
         "kprof report a.txt -o b.txt"),
    Case(Advice("; choose another place"), "kprof report a.txt -o /proc/b.txt",
         "kprof report a.txt -o b.txt"),
    Case(Advice("give the path that it leads to"),
         "ln -s home link; chown -h 65534 link; kprof report a.txt -o link/b.txt",
         "kprof report a.txt -o home/b.txt"),
    Case(Advice("; name a file in it"), "kprof report a.txt -f folded -o home",
         "kprof report a.txt -f folded -o home/b"),
    Case(Advice("; free some space, or write to another disk"),
         "mkdir -p disk; unshare -m sh -c 'mount -t tmpfs -o size=16k none disk;"
         " cat /dev/zero >disk/fill; [ -z $free ] || rm disk/fill;"
         " kprof report a.txt -o disk/b.txt'",
         "export free=yes; {again}", "kprof report a.txt -o b.txt"),
    Case(Advice("; raise the limit with ulimit -f"), "ulimit -f 1; kprof report a.txt -o b.html",
         "ulimit -f 9000; kprof report a.txt -o b.html"),
    Case(Advice("The profile is safe: kprof report {}"),
         "mkdir out; TMPDIR=home kprof -o out/b.txt -- sh -c '$hot 0.05; rm -r out'",
         "kprof report {0} | grep 'main;hot'"),
    Case(Advice("cannot hold a comparison: use table, tree, svg, html or folded"),
         "kprof diff a.txt a.txt -f pprof",
         *(f"kprof diff a.txt a.txt -f {name}" for name in "table tree svg html folded".split())),
]

INPUTS = [
    Case(Advice("to profile it: kprof record -- PROGRAM"), "kprof report $hot",
         "kprof record -- $hot 0.05 | grep 'main;hot'"),
    Case(Advice("xz -dc FILE | kprof report -"), "xz a.txt; kprof report a.txt.xz",
         "xz -dc a.txt.xz | kprof report - | grep 'main;work 3'"),
    Case(Advice("bzip2 -dc FILE | kprof report -"), "busybox bzip2 a.txt; kprof report a.txt.bz2",
         "busybox bzip2 -dc a.txt.bz2 | kprof report - | grep 'main;work 3'"),
    Case(Advice("it is a zip archive; unpack it first"),
         "python3 -m zipfile -c a.zip a.txt; kprof report a.zip",
         "python3 -m zipfile -e a.zip out; kprof report out/a.txt"),
    Case(Advice("it is compressed twice; unpack it first"),
         "gzip <a.txt | gzip >a.gz.gz; kprof report a.gz.gz", "gunzip a.gz.gz; kprof report a.gz"),
    Case(Advice("if you trust it, unpack it first"),
         "(yes '#'$(printf %09999d 0) || true) | head -c 300M | cat a.txt - | zstd -1 >big.zst"
         " || true;"
         " kprof report big.zst", "zstd -dc big.zst | kprof report - | grep 'main;work 3'"),
    Case(Advice("keep the second with: sed -E 's/ [0-9.]+( [0-9.]+)$/\\1/'"),
         "seq -f 'main;work%g 1 3' 99 >two.txt; kprof report two.txt 2>&1 | tee told",
         "eval \"$(sed 's/.*with: //' told)\" <two.txt | kprof report - | grep -x 'main;work7 3'"),
    Case(Advice("download it: curl URL | kprof report -"),
         "kprof report http://127.0.0.1:$port/a.txt",
         "busybox httpd -f -p 127.0.0.1:$port & trap \"kill $!\" EXIT;"
         " curl -s --noproxy '*' --retry 9"
         " --retry-connrefused http://127.0.0.1:$port/a.txt | kprof report - | grep 'main;work 3'"),
    Case(Advice("give kprof diff those two"),
         "echo 'sample_type { type: 1 unit: 2 } sample { value: -1 } string_table: [\"\", \"a\","
         " \"b\"]'"
         " | protoc-c --encode=pb.Profile -I$proto $proto/profile.proto >less.pb;"
         " kprof report less.pb",
         "kprof report a.txt -o a.pb.gz; kprof diff a.pb.gz a.pb.gz"),
    Case(Advice("give two profiles, or one source with --before and --after"), "kprof diff $run",
         "kprof diff $run $run", "kprof diff $run --before process=hot --after process=hot"),
    Case(Advice("compare recordings, or leave --by out"), "kprof diff a.txt a.txt --by time",
         "kprof diff $run $run --by time", "kprof diff a.txt a.txt"),
    Case(Advice("; see also --by time"), "kprof diff $run $run --by share",
         "kprof diff $run $run --by time 2>&1 | grep 'Compared by time'"),
    Case(Advice("name the profiles in it instead"), "mkdir many; cp a.txt many; kprof report many",
         "kprof report many/*"),
]

NAMES = [
    Case(Advice("functions that match '{}'; did you mean {}?"),
         "echo 'read_a;read_b 1' >b.txt; kprof report b.txt --callers read",
         "for name in {1}; do kprof report b.txt --callers ${{name%,}} || exit; done"),
    Case(Advice("which has no addresses: record with -o FILE.pb.zst"), "kprof annotate work a.txt",
         "kprof -o b.pb.zst -- $hot 0.05; kprof annotate hot b.pb.zst"),
    Case(Advice("(cannot be read; try --source-dir DIR)"),
         "cp $sources/hot.c $public; gcc -g -I$sources $public/hot.c -o app;"
         " kprof -o b.pb.zst -- ./app 0.05; mv $public/hot.c .; kprof annotate hot b.pb.zst",
         "kprof annotate hot b.pb.zst --source-dir . | grep SPIN"),
    Case(Advice("(not everyone may read it; to show it, give --source-dir DIR)"),
         "install -m 600 $sources/hot.c .; gcc -g -I$sources hot.c -o app;"
         " kprof -o b.pb.zst -- ./app 0.05;"
         " kprof annotate hot b.pb.zst", "kprof annotate hot b.pb.zst --source-dir . | grep SPIN"),
    Case(Advice("supply it with kprof cache add FILE, or with --symfs DIR"),
         "hiding $(dirname $hot) kprof annotate hot $run",
         "install -D $hot root/$hot; {again} --symfs root", "kprof cache add $hot; {again}"),
    Case(Advice("has no build ID to find it by: link it with -Wl,--build-id"),
         "cp $no_id app; kprof -o b.pb.zst -- ./app 0.05; rm app; kprof annotate hot b.pb.zst",
         "cp $hot app; kprof -o b.pb.zst -- ./app 0.05; rm app; cp $hot app;"
         " kprof annotate hot b.pb.zst | grep INSTRUCTION"),
    Case(Advice("it has no build ID; link it with -Wl,--build-id"), "kprof cache add $no_id",
         "kprof cache add $hot"),
    Case(Advice("pass the folder of its debug file with --debug-dir DIR"),
         "strip $hot -o bare; kprof symbolize --elf bare $(nm $hot | sed -n 's/ t hot$//p')",
         "mkdir debug; objcopy --only-keep-debug $hot debug/bare.debug;"
         " {again} --debug-dir debug | grep hot+0x0"),
    Case(Advice("it is cut short; copy it again"), "head -c 5000 $hot >app; kprof cache add app",
         "cp $hot app; kprof cache add app"),
    Case(Advice("for a recording, use add --for"), "kprof cache add $run",
         "kprof cache add --for $run"),
    Case(Advice("name a directory that has them with --symfs or --debug-dir"),
         "hiding $(dirname $hot) kprof cache add --for $run",
         "install -D $hot root/$hot; {again} --symfs root --cache-dir one",
         "{again} --debug-dir root --cache-dir two"),
    Case(Advice("is not in the cache; see kprof cache list"),
         "kprof cache add $hot; kprof cache remove abcdef01",
         "kprof cache remove $(kprof cache list | cut -f1)"),
    Case(Advice("there is no cache to work on; name one with --cache-dir"),
         "env -u HOME kprof cache list --no-cache",
         "env -u HOME kprof cache list --cache-dir mine"),
    Case(Advice("name one of your own with --cache-dir"),
         "mkdir -m 777 open; kprof cache add $hot --cache-dir open",
         "kprof cache add $hot --cache-dir mine"),
    Case(Advice("the cache would need {} bytes, and its limit is {}; raise it with --max-size"),
         "kprof cache add $hot --max-size 1K", "kprof cache add $hot --max-size {0}"),
    Case(Advice("pass --kallsyms to kprof report instead"),
         "kprof cache add --kernel --kallsyms /proc/kallsyms",
         "kprof report $run --kallsyms /proc/kallsyms"),
]

# Recordings: $this_kernel is of this host's kernel, $other_kernel of one for which $hot stands in.
ELSEWHERE = "hiding /sys/kernel/notes kprof"
KERNEL_NAMES = [
    Case(Advice("pass its file with --vmlinux, or "), "kprof report $other_kernel",
         "{again} --vmlinux $hot | grep -v unknown"),
    Case(Advice("pass the file of that build"), "kprof report $other_kernel --vmlinux /bin/true",
         "kprof report $other_kernel --vmlinux $hot | grep -v unknown"),
    Case(Advice("{}run 'kprof cache add --kernel' where it runs{} and pass that cache with"
                " --cache-dir"),
         f"{ELSEWHERE} report $this_kernel",
         "kprof cache add --kernel --cache-dir copy; {again} --cache-dir copy | grep -v unknown"),
    Case(Advice("is damaged: add it again"),
         "kprof cache add --kernel; truncate -s 100 $(find home -name kallsyms);"
         f" {ELSEWHERE} report $this_kernel",
         f"kprof cache add --kernel; {ELSEWHERE} report $this_kernel | grep -v unknown"),
    Case(Advice("add it as root where it runs, or with --vmlinux"),
         f"{ELSEWHERE} cache add --for $this_kernel", "kprof cache add --for $this_kernel",
         "kprof cache add --for $other_kernel --vmlinux $hot"),
]

HOST = [
    Case(Advice("the capabilities CAP_BPF and CAP_PERFMON{}: run kprof with sudo"),
         "cp $(command -v kprof) $public; as_nobody $public/kprof --wall -- true",
         "kprof --wall -- true"),
    Case(Advice("start kprof's container with them, as --privileged does"),
         "setpriv --bounding-set=-bpf,-perfmon,-sys_admin kprof --wall -- true",
         "setpriv --bounding-set=+all kprof --wall -- true"),
    Case(Advice("such as a rootless container: run kprof on the host"),
         "cp $(command -v kprof) $public; unshare --map-root-user $public/kprof --wall -- true",
         "kprof --wall -- true"),
    Case(Advice("/proc does not show kprof's own process: mount -t proc proc /proc"),
         "hiding /proc kprof -- true",
         "hiding /proc sh -c 'mount -t proc proc /proc; kprof -- true'"),
    Case(Advice("mount one that does: mount -t proc proc /proc"),
         "unshare -pf setpriv --bounding-set=-sys_admin kprof symbolize -p 1 10",
         "unshare -pfm sh -c 'mount -t proc proc /proc &&"
         " exec setpriv --bounding-set=-sys_admin kprof symbolize -p 1 10'"),
    Case(Advice("if the fix was backported, pass --assume-safe-kernel"),
         "LD_PRELOAD=$uname FAKE_LINUX=6.1.27 kprof doctor",
         "LD_PRELOAD=$uname FAKE_LINUX=6.1.27 kprof --assume-safe-kernel -- $hot 0.05"
         " | grep 'main;hot'"),
    Case(Advice("cannot load {}: install the package {}"),
         "hiding $(realpath /usr/lib/*-gnu/libcapstone.so) kprof annotate hot $run",
         "dpkg -L {1} | grep /{0}; kprof annotate hot $run"),
    Case(Advice("{} has no {}: upgrade the package {}"),
         "mkdir old; for name in /usr/lib/*-gnu/libcapstone.so.?; do cp $uname old/${name##*/};"
         " done;"
         " LD_LIBRARY_PATH=old kprof annotate hot $run",
         "nm -D $(dpkg -L {2} | grep '/{0}$') | grep -w {1}; kprof annotate hot $run"),
    Case(Advice("install the package ncurses-base, or add | cat for plain tables"),
         "hiding $terminfo script -qec 'kprof top -p $sleeper -d 50ms' /dev/null | unwrap",
         "dpkg -L ncurses-base | grep /xterm$;"
         " script -qec 'kprof top -p $sleeper -d 50ms' /dev/null",
         "hiding $terminfo script -qec 'kprof top -p $sleeper -d 50ms | cat' /dev/null"),
]

THREADED = ("import threading, time; thread = threading.Thread(target=time.sleep, args=[600]);"
            "thread.start(); print('ready'); print(thread.native_id, flush=True)")


def write_kernel_recording(path, kernel_id):
    """One sample, whose only frame is a kernel's and has no name."""
    strings = ["", "samples", "count", "[kernel]", kernel_id, "kernel_no_symbol"]
    text = f"""sample_type {{ type: 1 unit: 2 }} sample {{ location_id: 1 value: 1 }}
               mapping {{ id: 1 filename: 3 build_id: 4 }}
               location {{ id: 1 mapping_id: 1 address: 16 kind: 1 cause: 5 }}
               kprof {{ version: 1 kernel_build_id: 4 health {{ name: 1 value: 1 }} }}
               string_table: {json.dumps(strings)}"""
    path.write_bytes(run("protoc-c", "--encode=pb.Profile", "profile.proto", cwd=PROTO,
                         input=text.encode(), text=False).stdout)
    return path


def running_kernel_id():
    notes = Path("/sys/kernel/notes").read_bytes()
    return notes.partition(struct.pack("3I", 4, 20, 3) + b"GNU\0")[2][:20].hex()


@pytest.fixture(scope="module")
def props(tmp_path_factory):
    """What the cases share, as shell variables."""
    folder = tmp_path_factory.mktemp("props")
    hot = build_workload("hot.c")
    Kprof(folder).run("-o", "run.pb.zst", "--", hot, 0.1)
    terminals = run("dpkg", "-L", "ncurses-base").stdout
    with Processes() as processes:
        threaded = processes.start("python3", "-c", THREADED, ready="ready")
        yield {"hot": hot, "no_id": build_workload("hot.c", "-Wl,--build-id=none"),
               "run": folder / "run.pb.zst", "sources": WORKLOADS,
               "proto": PROTO, "port": free_port(),
               "terminfo": re.search(r"(.*)/x/xterm\n", terminals)[1],
               "this_kernel": write_kernel_recording(folder / "this.pb", running_kernel_id()),
               "other_kernel": write_kernel_recording(folder / "other.pb", build_id(hot)),
               "uname": build_workload("capture/uname.c", "-shared", "-fPIC"),
               "sleeper": processes.start("sleep", 600).pid,
               "threaded": threaded.pid, "thread": int(threaded.stdout.readline())}


@pytest.mark.parametrize(
    "case", COMMAND_LINE + TARGETS + OUTPUTS + INPUTS + NAMES + KERNEL_NAMES + HOST, ids=repr)
def test_following_it_ends_the_complaint(kprof, props, cgroup, public_dir, case):
    (kprof.folder / "a.txt").write_text("main;work 3\n")
    case.check(host_shell(kprof, **props, cgroup=cgroup.path, public=public_dir))
