from harness import run
from harness.runtimes.dotnets import build_made_clr

IMAGE = slice(0x8000, 0x8800)


def seeds():
    for major in 8, 9, 10:
        memory = run(build_made_clr(), "seed", major, text=False).stdout
        yield memory
    yield memory[IMAGE]
    yield build_made_clr()
    yield '{"types": {"Module": {"Base": 224}, "RangeSection": {"HeapList": 40}}}'
