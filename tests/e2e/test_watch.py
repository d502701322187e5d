"""`watch` follows an unguarded upgrade through the outage of its only API server, to a budget."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from e2e import faults
from e2e.lab.kubeadm import fresh
from e2e.playbooks import NEW_VERSION, Playbooks
from e2e.watching import Watch


def test_it_names_a_budget_and_started_again_sees_the_upgrade_land(tmp_path):
    with fresh("watch", control_planes=1) as cluster, ThreadPoolExecutor() as pool:
        budget = faults.budget_of_one_pod(cluster, cluster["worker2"])
        first = Watch(cluster, "to-the-budget", f"--to={NEW_VERSION}")
        upgrade = pool.submit(Playbooks(cluster, tmp_path).upgrade, admission_ready_enabled=False)

        assert first.wait() == 1
        assert first.states() == ["idle", "moving", "stalled"]
        assert not all(it["watching"] for it in first.pictures())
        assert first.phases("worker1") == ["waiting", "draining", "upgrading", "done"]
        stall = first.pictures()[-1]
        cause, held = stall["findings"][0], stall["nodes"][0]
        assert (cause["code"], cause["object"]["name"]) == ("pdb_unsatisfiable", "db")
        assert "Pod default/db-" in cause["evidence"]
        assert (held["name"], held["phase"]) == ("worker2", "draining")
        named, cordoned = map(datetime.fromisoformat, (stall["checked_at"], held["since"]))
        print(f"The budget was named {(named - cordoned).seconds} s after the cordon")

        late = Watch(cluster, "once", "--once")
        assert late.wait() == 1
        [same] = late.pictures()
        assert same["target_version"] == NEW_VERSION
        assert same["findings"][0]["message"] == cause["message"]
        phases = [{it["name"]: it["phase"] for it in each["nodes"]} for each in (same, stall)]
        assert phases[0] == phases[1]

        assert cluster.client().request("DELETE", budget).ok
        second = Watch(cluster, "to-the-end")
        assert upgrade.result().ok
        assert second.wait() == 0
        assert second.states() == ["moving", "landed"]
        assert second.phases("worker2")[-2:] == ["upgrading", "done"]
