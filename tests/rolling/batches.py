"""The batches that Ansible would make, worked out without the product."""

import itertools

from .case import Case


def batches(case: Case) -> list[list[str]]:
    """kubespray's two plays: the control plane one by one, then the workers by `serial`."""
    nodes = list(zip(case.node_names, case.nodes, strict=True))
    made = [[name] for name, node in nodes if node.control_plane]
    workers = [name for name, node in nodes if not node.control_plane]
    steps = case.serial if isinstance(case.serial, list) else [case.serial]
    counts = [_count(step, len(workers)) for step in steps]
    sizes = itertools.chain(counts, itertools.repeat(counts[-1]))
    while workers:
        size = next(sizes)
        made.append(workers[:size])
        workers = workers[size:]
    return made


def _count(step: int | str, hosts: int) -> int:
    if isinstance(step, str) and step.endswith("%"):
        return int(int(step[:-1]) / 100 * hosts) or 1
    return int(step)
