"""Random clusters. The Pods are placed first, and the nodes then sized to hold little more."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from . import rules
from .case import Budget, Case, Node, Serial, Workload

SERIALS: list[Serial] = [1, 1, 1, 1, 2, 2, 3, "20%", "34%", "50%", [1, 2], [2, 1], [1, "50%"]]
SPARE_MILLICORES = [0, 250, 500, 1000, 1000, 1500, 2000]
TRAITS = [
    *("plain", "apart", "apart", "spread", "spread", "port", "gpu"),
    *("ssd", "pinned", "volumes", "volumes", "beside", "shuns", "bare"),
]


def seeded(seed: int) -> Case:
    dice = random.Random(seed)
    zones = "abc"[: dice.randint(2, 3)]
    nodes = [_node(dice, zones[index % len(zones)]) for index in range(dice.randint(3, 6))]
    if dice.random() < 0.25:
        taints = dice.choice([[], [rules.CONTROL_PLANE]])
        nodes[-1] = replace(nodes[-1], control_plane=True, taints=taints)
    dice.shuffle(nodes)
    workloads: list[Workload] = []
    count = dice.randint(1, 4)
    while len(workloads) < count:
        if workload := _workload(dice, nodes, workloads):
            workloads.append(workload)
    pods = sum(len(workload.on) for workload in workloads)
    return Case(
        f"seed-{seed}",
        [_sized(dice, node, index, workloads) for index, node in enumerate(nodes)],
        workloads,
        [_budget(dice, one) for one in workloads if len(one.on) > 1 and dice.random() < 0.8],
        dice.choice(SERIALS),
        restricted=dice.random() < 0.08,
        pod_quota=pods if dice.random() < 0.1 else None,
    )


def _node(dice: random.Random, zone: str) -> Node:
    return Node(
        zone=zone,
        labels={"disk": "ssd"} if dice.random() < 0.6 else {},
        taints=["dedicated"] if dice.random() < 0.12 else [],
    )


def _workload(
    dice: random.Random, nodes: Sequence[Node], others: Sequence[Workload]
) -> Workload | None:
    """None if what the dice chose has no place in this cluster."""
    tolerated = [key for key in ("dedicated", rules.CONTROL_PLANE) if dice.random() < 0.4]
    more = [rules.tolerates(key) for key in tolerated]
    more += dice.choice([[], [], [], [rules.init_container(750)], [rules.sidecar(250)]])
    more += [rule for rule in (rules.PREEMPTS, rules.HARDENED) if dice.random() < 0.25]
    base = Workload(
        f"app{len(others)}",
        on=(),
        kind="StatefulSet" if dice.random() < 0.2 else "Deployment",
        millicores=dice.choice([250, 500, 500, 1000]),
        rules=more,
        ordered=dice.random() < 0.5,
        ready_seconds=dice.randint(0, 3),
        grace_seconds=dice.randint(1, 3),
    )
    usable = [index for index, node in enumerate(nodes) if set(node.taints) <= set(tolerated)]
    workload = _with_trait(dice, base, usable, nodes, others) if usable else base
    return workload if workload.on else None


def _with_trait(
    dice: random.Random,
    base: Workload,
    usable: list[int],
    nodes: Sequence[Node],
    others: Sequence[Workload],
) -> Workload:
    """Adds one rule of placement, and a start that keeps to it."""
    replicas = dice.randint(2, 4)

    def among(places: Sequence[int], *more: dict[str, object]) -> Workload:
        on = dice.choices(places, k=replicas) if places else []
        return replace(base, on=on, rules=[*base.rules, *more])

    def one_each(places: Sequence[int], *more: dict[str, object]) -> Workload:
        on = dice.sample(places, min(replicas, len(places)))
        return replace(base, on=on, rules=[*base.rules, *more])

    topology = dice.choice([rules.HOST, rules.HOST, rules.ZONE])
    domain = [node.zone if topology == rules.ZONE else str(i) for i, node in enumerate(nodes)]
    one_per_domain = list({domain[index]: index for index in usable}.values())
    other = dice.choice(others) if others else base
    taken = {domain[index] for index in other.on}
    match dice.choice(TRAITS):
        case "apart":
            return one_each(one_per_domain, rules.apart_from(base.name, topology))
        case "spread":
            rule = rules.spread(base.name, topology, dice.choice(["Ignore", "Honor"]))
            on = (one_per_domain * replicas)[:replicas]
            return replace(base, on=on, rules=[*base.rules, rule])
        case "port":
            busy = {index for one in others if one.host_port for index in one.on}
            return replace(one_each([i for i in usable if i not in busy]), host_port=8080)
        case "gpu":
            return replace(among(usable), gpus=1)
        case "ssd":
            return among([i for i in usable if nodes[i].labels], rules.needs_label("disk", "ssd"))
        case "pinned":
            pinned = dice.sample(usable, min(2, len(usable)))
            return replace(among(pinned), pinned=pinned)
        case "volumes" if topology == rules.HOST:
            return replace(one_each(usable), kind="StatefulSet", volumes="node")
        case "volumes":
            return replace(among(usable), kind="StatefulSet", volumes="zone")
        case "beside":
            near = [index for index in usable if domain[index] in taken]
            return among(near, rules.beside(other.name, topology))
        case "shuns" if others:
            far = [index for index in usable if domain[index] not in taken]
            return among(far, rules.apart_from(other.name, topology))
        case "bare":
            # Some join another's budget, which then counts Pods that never come back.
            app = dice.choice(["", other.app or other.name])
            return replace(base, on=[dice.choice(usable)], kind="Pod", app=app)
    return among(usable)


def _sized(dice: random.Random, node: Node, index: int, workloads: Sequence[Workload]) -> Node:
    used: Counter[str] = Counter()
    for workload in workloads:
        here = workload.on.count(index)
        used.update(cpu=here * _millicores(workload), gpus=here * workload.gpus, pods=here)
    return replace(
        node,
        millicores=max(250, used["cpu"] + dice.choice(SPARE_MILLICORES)),
        gpus=used["gpus"] + dice.randint(0, 1) if any(one.gpus for one in workloads) else 0,
        pods=max(1, used["pods"] + dice.randint(0, 2)) if dice.random() < 0.15 else node.pods,
    )


def _millicores(workload: Workload) -> int:
    if rules.sidecar(250) in workload.rules:
        return workload.millicores + 250
    return max(workload.millicores, 750 if rules.init_container(750) in workload.rules else 0)


def _budget(dice: random.Random, workload: Workload) -> Budget:
    return dice.choice(
        [
            Budget(workload.name),
            Budget(workload.name),
            Budget(workload.name, value=2),
            Budget(workload.name, value="34%"),
            Budget(workload.name, "minAvailable", len(workload.on) - 1),
            Budget(workload.name, "minAvailable", "50%"),
        ]
    )
