"""A host larger than this one, by replay. Its stacks are all alike, so this is a lower bound."""

from harness import run as run_program

SECONDS = 20


def run(bench):
    def replay(cpus, processes):
        return float(run_program(bench.program("replay_host"), cpus, processes, SECONDS).stdout)

    small, large = bench.alternate(lambda: replay(26, 1000), lambda: replay(256, 10000))
    bench.ratio("256 CPUs and 10,000 processes at 19 Hz: CPU", large, "a tenth of each", small,
                "s", at_most=12)
