"""The shipped playbook upgrades three control-plane nodes and two workers, with its gates on."""

import json
import threading
from contextlib import contextmanager

from e2e import faults
from e2e.lab.kubeadm import fresh
from e2e.playbooks import NEW_VERSION, Playbooks
from e2e.watching import Watch


def serves(pod):
    is_ready = any(it["ready"] for it in pod["status"].get("containerStatuses", []))
    return is_ready and "deletionTimestamp" not in pod["metadata"]


@contextmanager
def ready_web_pods(cluster):
    """Gives a list that grows by their number every other second."""
    counts, client, ended = [], cluster.client(), threading.Event()

    def count():
        while not ended.wait(2):
            if (answer := client.get(faults.PODS)).ok:
                counts.append(sum(map(serves, answer.json()["items"])))

    counter = threading.Thread(target=count)
    counter.start()
    try:
        yield counts
    finally:
        ended.set()
        counter.join()


def test_the_playbook_upgrades_every_node_and_keeps_budgets_and_patches(tmp_path):
    with fresh("five-nodes") as cluster:
        playbooks = Playbooks(cluster, tmp_path)
        for name in ("cp1", "cp2"):
            faults.patch_api_server(cluster[name])
        watch = Watch(cluster, "five-nodes", f"--to={NEW_VERSION}")
        with ready_web_pods(cluster) as counts:
            done = playbooks.upgrade(admission_ready_report=str(tmp_path / "upgrade.json"))
        assert done.ok
        cluster.settle(at=NEW_VERSION)
        assert watch.wait() == 0
        assert watch.states() == ["idle", "moving", "landed"]
        for node in cluster.workers:
            assert watch.phases(node.name) == ["waiting", "draining", "upgrading", "done"]
        assert [faults.has_edit(node) for node in cluster.control_plane] == [True, True, False]
    assert min(counts) == 2
    for report in ("upgrade.json", "upgrade.after_upgrade.json"):
        assert json.loads((tmp_path / report).read_text())["verdict"] == "ready"
