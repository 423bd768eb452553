from pathlib import Path


def seeds():
    yield Path("/proc/self/maps").read_text()
    yield "1000-9000 r-xp 00001000 08:01 12 /a b (deleted)\n2000-3000 rwxp 00000000 00:00 0 \n"
