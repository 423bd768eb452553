"""The cost of reading .NET, beside that of its own perf map. Needs micromamba."""

from harness import KPROF
from harness.runtimes.dotnets import ENV, Dotnet, compiler, large_source

RATE_HZ = 99
CLASSES = 100


def run(bench):
    source = bench.folder / "large.cs"
    source.write_text(large_source(CLASSES))
    command = [*compiler(), "-t:library", f"-out:{bench.folder / 'large.dll'}",
               *Dotnet.named("8").references, source]
    settings = [f"{name}={value}" for name, value in ENV.items()]
    record = [KPROF, "record", "-F", RATE_HZ, "-o", bench.folder / "out.pb.zst"]
    with_map = ["DOTNET_EnableDiagnostics=1", "DOTNET_PerfMapEnabled=3",
                f"DOTNET_PerfMapJitDumpPath={bench.folder}"]

    read, alone, mapped = bench.alternate(
        lambda: bench.measure(*record, "--", "env", *settings, *command),
        lambda: bench.measure("env", *settings, *command),
        lambda: bench.measure(*record, "--no-interp", "--", "env", *settings, *with_map, *command))
    bench.ratio("C# compiler and kprof: CPU", read.cpu_s, "the compiler alone", alone.cpu_s, "s")
    bench.ratio("C# compiler and kprof: CPU", read.cpu_s, "with a perf map", mapped.cpu_s, "s",
                at_most=1)
