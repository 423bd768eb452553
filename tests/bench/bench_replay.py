"""A host of 256 busy CPUs and 10,000 processes, by replay. replay_host.c describes it.

It measures all that follows the rings, and nothing of BPF. Every stack must be whole and named.
"""

import json
import random

from harness import run as execute

CPUS, PROCESSES = 256, 10_000
FILES = {"program": 200, "library": 20}
UNITS, UNIT_FUNCTIONS = 10, 100
AGENT_SECONDS, RECORD_SECONDS = 30, 4

HEADER = """#include <ucontext.h>
typedef int walk_fn(int (*choose)(void), ucontext_t *context);
static inline void stir(volatile long *words) {
    words[0] += words[1] * 3;
    words[1] ^= words[0] >> 2;
    words[0] -= words[1] * 5;
}
"""
FUNCTION = """walk_fn {0}, {1}, {2}, {3};
int {name}(int (*choose)(void), ucontext_t *context) {{
    volatile long words[{words}];
    switch (choose()) {{
    case 0: return {0}(choose, context) + 1;
    case 1: return {1}(choose, context) + 2;
    case 2: return {2}(choose, context) + 3;
    case 3: return {3}(choose, context) + 4;
    }}
    stir(words);
    getcontext(context);
    return choose() + 5;
}}
"""


def build_programs(folder):
    """One random call graph, under many build IDs. Every second file has DWARF."""
    chance = random.Random(1)
    names = ["walk", *(f"module{n % 40}_handle_request_{n}"
                       for n in range(1, UNITS * UNIT_FUNCTIONS))]
    for unit in range(UNITS):
        (folder / f"unit{unit}.c").write_text(HEADER + "".join(
            FUNCTION.format(*chance.sample(names, 4), name=name, words=chance.randint(2, 12))
            for name in names[unit::UNITS]))
    build_id = chance.randbytes(20)
    execute("gcc", "-O1", "-g", "-fPIC", "-shared", "-fomit-frame-pointer", "-Wl,-Bsymbolic",
            f"-Wl,--build-id=0x{build_id.hex()}", *folder.glob("unit*.c"), "-o", folder / "dwarf",
            timeout=600)
    execute("strip", "--strip-debug", folder / "dwarf", "-o", folder / "plain")
    models = [(folder / name).read_bytes() for name in ("dwarf", "plain")]
    for kind, count in FILES.items():
        for number in range(count):
            (folder / f"{kind}{number}").write_bytes(
                models[number % 2].replace(build_id, chance.randbytes(20)))


def run(bench):
    def replay(mode, seconds):
        return json.loads(bench.measure(bench.program("replay_host"), mode, bench.folder, CPUS,
                                        PROCESSES, seconds).stdout)

    build_programs(bench.folder)
    agent, record = bench.alternate(lambda: replay("agent", AGENT_SECONDS),
                                    lambda: replay("record", RECORD_SECONDS), runs=3, warm_up=False)
    bench.value("frames in a stack", agent.frames / agent.samples)
    bench.value("the agent at 19 Hz: CPU", [100 * each for each in agent.cores.values],
                "% of a core", at_most=5)
    bench.value("the same in its first 20 s", [100 * each for each in agent.first_cores.values],
                "% of a core")
    bench.value("the agent: peak RSS", agent.rss_bytes, "B")
    bench.value("the same with the kernel's buffers, as planned",
                [each["rss_bytes"] + each["buffer_bytes"] for each in agent.results], "B",
                at_most=200e6)
    bench.value("a run at 999 Hz: CPU for each second", record.cores, "s", at_most=0.5)
    bench.value("the same in its last second, when most code has been seen", record.last_cores, "s")
    bench.value(f"the same: distinct stacks in {RECORD_SECONDS} s", record.stacks)
    bench.value("the same: naming them at the end", record.naming_s, "s")
    bench.value("the same: peak RSS", record.rss_bytes, "B")
