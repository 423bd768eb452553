import struct
from pathlib import Path

from harness.fuzz import parts

STATUS = ("Name:\tjava\nState:\tS\nTgid:\t9\nUid:\t1\t2\t3\nGid:\t4\t5\nNStgid:\t9\t1\n"
          "VmHWM:\t  12 kB\nSigCgt:\t0004\n")
JVM_MAPS = "/lib/libjvm.so\n/lib/libjli.so\n/tmp/hsperfdata_a/1\n"


def seeds():
    yield "\0" + Path("/proc/self/maps").read_text()[:1000]
    yield "\0" "1000-9000 r-xp 00001000 08:01 12 /a b (deleted)\n2000-3000 rwxp 0 00:00 0 \n"
    yield b"\1" + parts(STATUS, "9 (a) b) S" + " 7" * 49, "1:cpu:/\n0::/a\n", "usage_usec 5\n")
    for counters in b"sun.rt.jvmCapabilities\0\0" b"110", b"":
        yield b"\2" + parts(JVM_MAPS, "VM Thread\n", "Signal Dispatch\n", STATUS, "java\0-Xmx1g\0",
                            "A=-XX:Flags=f\0", counters)
    yield b"\3" + parts("dummy 16384 0 - Live 0xffffffffc0000000 (E)\n",
                        struct.pack("<III4s4s", 4, 4, 3, b"GNU", b"abcd"))
