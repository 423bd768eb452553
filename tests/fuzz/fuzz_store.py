import struct

from harness.fuzz import parts


def strings(*texts):
    return b"".join(bytes([len(text)]) + text.encode() for text in texts)


def numbers(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def frame(frame_id, name, kind, cause=""):
    return (numbers(frame_id) + strings(name, name, "a.c", "/bin/a", "abcd", "0+100@1000")
            + struct.pack("<IQ", 12, 0x40) + strings(kind, cause))


def clickhouse_answers():
    """In the order in which a query asks."""
    stack_id, labels_hash = 5, 9
    yield strings("schema_version")
    yield struct.pack("<I", 1) + strings("")
    yield strings("cpu", "wall")
    yield numbers(stack_id ^ labels_hash, labels_hash, 3, 3000)
    yield numbers(labels_hash) + strings("app", "running", "4", "web")
    yield strings("nanoseconds", "host") + numbers(1000, 1000, 7, 99, 92, 3, 1, 2, 50, 4096)
    yield strings("ring_full") + numbers(1)
    yield numbers(stack_id) + b"\4" + numbers(1, 2, 3, 4)
    yield (frame(1, "write", "kernel") + frame(2, "put", "inlined") + frame(3, "main", "user")
           + frame(4, "", "user", "stripped"))


def seeds():
    yield b"\0" + parts("kprof-store", "kprof store 1\n", "pushed/a", f"{42:020} {3:020}\n",
                        "2026-03-01/031000.123456789-42.pb.zst", "a;b 1\n")
    yield "\1\ufeff token \r\n"
    yield b"\2" + parts(*clickhouse_answers())
    points = (b"\1" + strings("") + b"\2" + numbers(0, 3, 3000, 3, 1, 1000)
              + b"\0" + strings("web") + b"\1" + numbers(0, 3, 3000))
    stale = struct.pack("<II", 0, 60) + numbers(2, 1)
    yield b"\3" + parts(strings("cpu"), points, strings("nanoseconds"),
                        strings("pod", "web") + numbers(3), stale,
                        strings("web", "ring_full") + numbers(1),
                        strings("web") + numbers(*[7] * 9))
