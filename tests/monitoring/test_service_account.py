"""Which cluster a run in a Pod asks, with kubectl beside it."""

import json
import shutil

import pytest

CHECK = ("check", "--checks=health", "--read-only", "--retries=0", "--output=json")


@pytest.fixture
def check(pod, binary):
    return lambda *flags: json.loads(pod.run(binary, *CHECK, *flags).stdout)


@pytest.fixture
def kubectls_user(pod, plane):
    whoami = ("auth", "whoami", "--output=jsonpath={.status.userInfo.username}")
    return lambda *flags: pod.run(plane.program("kubectl"), *whoami, *flags).stdout


def test_with_no_kubeconfig_the_command_takes_the_service_account(
    plane, check, kubectls_user, audit
):
    result = check()
    assert result["verdict"] == "ready", result
    assert result["cluster"]["context"] == "in-cluster"
    assert result["cluster"]["server"] == plane.servers[0].url
    assert audit.forbidden() == []
    assert kubectls_user().startswith("system:serviceaccount:")


def test_a_kubeconfig_that_is_found_comes_first(plane, pod, check, kubectls_user):
    (pod.root / ".kube").mkdir()
    shutil.copy(plane.kubeconfig, pod.root / ".kube/config")
    assert check()["cluster"]["context"] != "in-cluster"
    assert kubectls_user() == "kubernetes-admin"


def test_what_is_named_and_missing_is_an_error(pod, check):
    assert "No kubeconfig was found at /no/file." in check("--kubeconfig=/no/file")["msg"]
    assert "the Pod's ServiceAccount: it has no context" in check("--context=prod")["msg"]
    pod.variables["KUBECONFIG"] = "/no/file"
    assert "No kubeconfig was found at /no/file." in check()["msg"]


def test_the_module_does_not_take_the_cluster_that_its_playbook_runs_in(pod, binary):
    (pod.root / "args").write_text("{}")
    result = json.loads(pod.run(binary, pod.root / "args").stdout)
    assert "No kubeconfig was found at ~/.kube/config" in result["msg"]


def test_what_the_pod_lacks_is_named(pod, check):
    (pod.folder / "ca.crt").unlink()
    assert "serviceaccount/ca.crt cannot be read" in check()["msg"]
    shutil.rmtree(pod.folder)
    assert "automountServiceAccountToken" in check()["msg"]
    del pod.variables["KUBERNETES_SERVICE_PORT"]
    assert "No kubeconfig was found at ~/.kube/config" in check()["msg"]
