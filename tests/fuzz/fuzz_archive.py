from harness.archives import aligned_zip, appended
from harness.fuzz import small_library


def seeds():
    for flags in ["-s"], ["-s", "-m32"]:
        members = {"lib/a.so": small_library("names/inlined.c", *flags).read_bytes()}
        yield from (aligned_zip(members), aligned_zip(members, b"#!"), appended(b"x", members))
