"""The cgroups that the host lends to a node, of version 1 or 2."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from testbed import wait_for

ROOT = Path("/sys/fs/cgroup")
NEEDED = {"cpu", "cpuset", "memory", "pids"}


@dataclass(frozen=True)
class Hierarchy:
    """`controllers` is `unified` for version 2. The nodes' cgroups are made in `parent`."""

    mount: Path
    controllers: str
    parent: Path

    def offers(self) -> set[str]:
        if self.controllers == "unified":
            return _handed_down(self.parent)
        return set(self.controllers.split(","))

    def make(self, name: str) -> Path:
        group = self.parent / name
        group.mkdir()
        if "cpuset" in self.controllers.split(","):
            for setting in ("cpuset.cpus", "cpuset.mems"):
                (group / setting).write_text((self.parent / setting).read_text())
        return group


def hierarchies() -> list[Hierarchy]:
    """Each starts as near to the caller's own cgroup as can be, so that its limits still hold."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    found = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        for _, place, kind, options, *_ in mounts:
            mount, parent = Path(place), Path(place, own.lstrip("/"))
            if not mount.is_relative_to(ROOT):
                continue
            if kind == "cgroup" and set(controllers.split(",")) <= set(options.split(",")):
                found.append(Hierarchy(mount, controllers, parent))
            elif kind == "cgroup2" and not controllers:
                # In version 2, a cgroup that holds processes hands no controller down.
                while parent != mount and mount == ROOT and not _handed_down(parent) >= NEEDED:
                    parent = parent.parent
                found.append(Hierarchy(mount, "unified", parent))
    return found


def remove(pattern: str) -> None:
    """Waits until the processes of those cgroups, which have been killed, are gone."""

    def left() -> list[Path]:
        return [group for it in hierarchies() for group in it.parent.glob(pattern)]

    def removed() -> bool:
        for group in left():
            for folder, _, files in os.walk(group, topdown=False):
                with contextlib.suppress(OSError):
                    # runc freezes a container for a moment, and a frozen process cannot die.
                    if "freezer.state" in files:
                        Path(folder, "freezer.state").write_text("THAWED")
                    Path(folder).rmdir()
        return not left()

    wait_for(f"the cgroups {pattern} to empty", removed)


def _handed_down(group: Path) -> set[str]:
    return set((group / "cgroup.subtree_control").read_text().split())
