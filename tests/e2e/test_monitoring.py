"""The image of `make dist` as a Pod, from the shipped manifests. These run in order."""

import shutil

import pytest

from e2e.lab.kubeadm import fresh
from testbed import wait_for
from testbed.deployed import IMAGE, MANIFESTS, NAME
from testbed.exporter import current, get, scrape

PODS = f"/api/v1/namespaces/{NAME}/pods?labelSelector=app.kubernetes.io/component=serve"


class Installation:
    def __init__(self, cluster):
        self.cluster, self.node = cluster, cluster.first
        for path in (IMAGE, MANIFESTS):
            shutil.copy(path, self.node.path("/root"))
        self.node.run("ctr", "--namespace=k8s.io", "images", "import", f"/root/{IMAGE.name}")
        self.node.run("tar", "--extract", f"--file=/root/{MANIFESTS.name}", "--directory=/root")
        self.kubectl("apply", "--kustomize=/root/deploy", "--warnings-as-errors")
        self.kubectl("rollout", "status", f"deployment/{NAME}", "--timeout=5m")

    def kubectl(self, *arguments):
        return self.node.run("kubectl", f"--namespace={NAME}", *arguments)

    def pod(self):
        [pod] = self.cluster.read(PODS)["items"]
        return pod["status"]

    def address(self):
        """Of the Pod behind the Service."""
        slices = self.cluster.read(f"/apis/discovery.k8s.io/v1/namespaces/{NAME}/endpointslices")
        [found] = slices["items"]
        return f"{found['endpoints'][0]['addresses'][0]}:{found['ports'][0]['port']}"


@pytest.fixture(scope="module")
def installed():
    assert IMAGE.is_file(), "run `make dist` first"
    with fresh("monitoring", control_planes=1, workers=0) as cluster:
        yield Installation(cluster)


def test_the_pod_finds_its_cluster_ready(installed):
    address = installed.address()
    verdict = wait_for("a verdict", lambda: current(scrape(address), "verdict"), 300)
    assert verdict == "ready", get(address, "/").text
    assert wait_for("a state", lambda: current(scrape(address), "upgrade_state")) != "stalled"
    print(
        installed.kubectl("exec", f"deployment/{NAME}", "--", "admission_ready", "watch", "--once")
    )


def test_it_outlives_a_restart_of_the_api_server(installed):
    address, node = installed.address(), installed.node
    manifest = node.path("/etc/kubernetes/manifests/kube-apiserver.yaml")
    aside = shutil.move(manifest, node.path("/etc/kubernetes"))
    wait_for("the watches to end", lambda: scrape(address).get("upgrade_watching") == 0, 300)
    assert current(scrape(address), "upgrade_state") is None
    shutil.move(aside, manifest)
    wait_for("the watches", lambda: scrape(address).get("upgrade_watching") == 1, 300)
    installed.cluster.settle()
    assert installed.pod()["containerStatuses"][0]["restartCount"] == 0


def test_the_cron_jobs_check_passes(installed):
    installed.kubectl("create", "job", "now", f"--from=cronjob/{NAME}-check")

    def ended():
        status = installed.cluster.read(f"/apis/batch/v1/namespaces/{NAME}/jobs/now")["status"]
        return next((it for it in ("succeeded", "failed") if status.get(it)), None)

    ending, log = wait_for("the Job", ended, 300), installed.kubectl("logs", "job/now")
    print(log)
    assert ending == "succeeded"
    assert "forbidden" not in log


def test_as_the_first_process_of_its_container_it_ends_on_sigterm(installed):
    """The kernel drops a signal for which such a process has no handler."""
    container = installed.pod()["containerStatuses"][0]["containerID"].rpartition("/")[2]
    installed.node.run("ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=SIGTERM", container)
    wait_for("its restart", lambda: installed.pod()["containerStatuses"][0]["restartCount"])
