from harness import build_workload
from harness.elf_files import code_symbols, d_names


def seeds():
    yield from d_names()[::60]
    for program in build_workload("names/shapes.cc", "-O0"), build_workload("names/grid.rs"):
        yield from (name for _, _, name in code_symbols(program)[::4])
    yield from ("_ZZ1fIJiEEvDpT_ENKUlvE_clEv", "_ZN1acvT_IiEEv", "_RINvC1a1bFG0_RL0_hEuE")
