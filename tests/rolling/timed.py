"""Random clusters with room to spare, whose Pods take their time, but seconds for minutes."""

import random
from dataclasses import replace

from . import rules
from .case import Budget, Case, Node, Workload
from .seeded import SERIALS

START_UPS = [1, 2, 2, 3, 4, 6, 9, 12]
# Nothing that is stored tells these. The last ignores SIGTERM, and uses up its grace period.
STOPS = [0.3, 0.3, 0.5, 1, 1, 1, 2, 2, 3, 4, 999]
HOOKS = [0, 0, 0, 0, 3, 5]


def timed(seed: int) -> Case:
    dice = random.Random(f"timed-{seed}")
    nodes = [Node(millicores=8000, zone="abc"[index % 3]) for index in range(dice.randint(3, 6))]
    workloads = [_workload(dice, f"app{it}", len(nodes)) for it in range(dice.randint(3, 8))]
    if dice.random() < 0.3:
        nodes.append(Node(control_plane=True, taints=[rules.CONTROL_PLANE]))
    budgets = [
        Budget(one.name, value="34%" if len(one.on) > 3 else 1)
        for one in workloads
        if not one.rules and not one.volumes and dice.random() < 0.5
    ]
    serial = dice.choice(SERIALS)
    return Case(f"timed-{seed}", nodes, workloads, budgets, serial)


def _workload(dice: random.Random, name: str, nodes: int) -> Workload:
    replicas, order = dice.choice([1, 1, 1, 2, 2, 2, 3, 3, 4, 12]), dice.sample(range(nodes), nodes)
    # Most start apart, as the scheduler leaves them.
    on = (order * replicas)[:replicas] if dice.random() < 0.75 else dice.choices(order, k=replicas)
    stop = dice.choice(STOPS)
    workload = Workload(
        name,
        on=on,
        millicores=dice.choice([50, 100, 250]),
        ready_seconds=dice.choice(START_UPS),
        stop_seconds=stop,
        hook_seconds=dice.choice(HOOKS),
        grace_seconds=8 if stop == STOPS[-1] else dice.choice([30, 30, 60, 300]),
        variation=0.35,
        empty_dir=dice.random() < 0.3,
    )
    match dice.choice(["plain"] * 5 + ["stateful", "volumes", "apart"]):
        case "stateful" if replicas <= 3:
            return replace(workload, kind="StatefulSet", ordered=dice.random() < 0.6)
        case "volumes" if replicas <= 3:
            return replace(workload, kind="StatefulSet", volumes="node")
        case "apart" if len(set(on)) == replicas:
            return replace(workload, rules=[rules.apart_from(name)])
    return workload
