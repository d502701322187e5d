"""Measures library/admission_ready beside kubectl, and prints a Markdown table."""

import argparse
import os
import platform
import sys

from testbed.programs import server_release

from .measure import MODULE
from .rows import BENCHMARKS, Row


def _cells(row: Row) -> list[str]:
    ratio = f"{row.figure:.3f}" if row.unit == "of kubectl" else ""
    if row.at_most is None:
        return [row.work, row.module, row.kubectl, ratio, "", ""]
    verdict = "met" if row.figure <= row.at_most else "MISSED"
    return [row.work, row.module, row.kubectl, ratio, f"{row.at_most:g} {row.unit}", verdict]


def _print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    """Run the chosen benchmarks."""
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}; default: all"
    )
    parser.add_argument("--quick", action="store_true", help="only show that the benchmarks run")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - BENCHMARKS.keys():
        parser.error(
            f"no benchmark {', '.join(sorted(unknown))}: choose from {', '.join(BENCHMARKS)}"
        )
    if not MODULE.exists():
        sys.exit(f"{MODULE} is missing: run `make build`")

    machine = f"{os.cpu_count()} {platform.machine()} cores, load {os.getloadavg()[0]:.1f}"
    print(f"Kubernetes {server_release()}, {machine}", end="\n\n")
    _print_row(["work", "admission_ready", "kubectl", "ratio", "target: at most", ""])
    _print_row(["---"] * 6)
    for name in arguments.names or BENCHMARKS:
        for row in BENCHMARKS[name](quick=arguments.quick):
            _print_row(_cells(row))


if __name__ == "__main__":
    main()
