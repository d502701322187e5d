"""Measures library/admission_ready beside kubectl. Prints a table, and fails on a missed target."""

import argparse
import contextlib
import os
import platform
import sys
from collections.abc import Collection, Iterator

from testbed.programs import server_release

from .large_cluster import LargeCluster
from .large_rows import LARGE_BENCHMARKS
from .measure import MODULE
from .rows import BENCHMARKS
from .table import HEADINGS, Row

NAMES = [*BENCHMARKS, *LARGE_BENCHMARKS]


def _rows(names: Collection[str], *, quick: bool) -> Iterator[Row]:
    for name, small in BENCHMARKS.items():
        if name in names:
            yield from small(quick=quick)
    with contextlib.ExitStack() as stack:
        cluster = LargeCluster(stack, quick=quick)
        for name, large in LARGE_BENCHMARKS.items():
            if name in names:
                yield from large(cluster)


def _print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    """Run the chosen benchmarks."""
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}; default: all"
    )
    parser.add_argument("--quick", action="store_true", help="only show that the benchmarks run")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no benchmark {', '.join(sorted(unknown))}: choose from {', '.join(NAMES)}")
    if not MODULE.exists():
        sys.exit(f"{MODULE} is missing: run `make build`")

    machine = f"{os.cpu_count()} {platform.machine()} cores, load {os.getloadavg()[0]:.1f}"
    print(f"Kubernetes {server_release()}, {machine}", end="\n\n")
    _print_row(HEADINGS)
    _print_row(["---"] * len(HEADINGS))
    missed = []
    for row in _rows(arguments.names or NAMES, quick=arguments.quick):
        _print_row(row.cells())
        if row.missed:
            missed.append(row.work)
    if missed and not arguments.quick:
        sys.exit("\n  ".join(["\nMissed targets:", *missed]))


if __name__ == "__main__":
    main()
