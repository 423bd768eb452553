#!/usr/bin/python3
"""Runs one shell command as root in a VM that has the freshly built kprof.

example: scripts/vm-run.py --workload hot.c 'kprof -- hot 1'
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from harness import build_workload  # noqa: E402
from harness.vm import KERNELS, Vm  # noqa: E402
from harness.vm.kernel import FURTHER  # noqa: E402


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-k", "--kernel", choices=[*KERNELS, *FURTHER],
                        help="only this kernel, not each")
    for option, metavar, text in (
        ("--put", "FILE", "copy a file to /usr/bin, with its libraries"),
        ("--workload", "SOURCE", "build a file of tests/workloads and copy it to /usr/bin"),
        ("--module", "NAME", "copy a kernel module to /lib/modules/NAME.ko"),
        ("--get", "PATH", "afterwards, copy a file of the guest to this directory"),
    ):
        parser.add_argument(option, metavar=metavar, help=text, action="append", default=[])
    parser.add_argument("--boot-args", default="", metavar="TEXT", help="for the kernel")
    parser.add_argument("--smp", default="2", help="QEMU's -smp")
    parser.add_argument("--timeout", type=float, default=180, metavar="SECONDS")
    parser.add_argument("command", nargs="+")
    return parser.parse_args()


def run_in(version: str, args: argparse.Namespace) -> int:
    with Vm(version, args.boot_args, args.smp) as vm:
        for file in [*map(Path, args.put), *map(build_workload, args.workload)]:
            vm.put(file, f"/usr/bin/{file.name}")
        for module in args.module:
            vm.put_module(module)
        result = vm.run(*args.command, status=None, timeout=args.timeout)
        print(result.stdout, end="", flush=True)
        print(result.stderr, vm.kernel_fault or "", sep="", end="", file=sys.stderr)
        for path in args.get:
            Path(Path(path).name).write_bytes(vm.get(path))
        return int(result.status or bool(vm.kernel_fault))


def main() -> int:
    args = parse_arguments()
    statuses = []
    for version in [args.kernel] if args.kernel else KERNELS:
        print(f"== Linux {version}", file=sys.stderr)
        statuses.append(run_in(version, args))
    return max(statuses)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except AssertionError as error:
        sys.exit(f"vm-run: {error}")
