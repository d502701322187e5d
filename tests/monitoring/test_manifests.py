"""The API server judges the manifests: their Pods, and what their role allows."""

import itertools
import json

import pytest
import yaml

from testbed.controller import CHECKOUT
from testbed.deployed import ACCOUNT, NAME, VERSION, is_allowed, kubectl
from testbed.objects import drain_stuck, running_pod

PODS = f"/api/v1/namespaces/{NAME}/pods"
TEMPLATES = {
    f"deployment/{NAME}": "{.spec.template}",
    f"cronjob/{NAME}-check": "{.spec.jobTemplate.spec.template}",
}


def template(plane, owner):
    path = f"--output=jsonpath={TEMPLATES[owner]}"
    return json.loads(kubectl(plane, "get", owner, f"--namespace={NAME}", path))


@pytest.mark.parametrize("owner", TEMPLATES)
def test_a_pod_is_restricted_and_of_this_version(plane, owner):
    pod = template(plane, owner)
    pod["metadata"]["name"] = "tried"
    answer = plane.client.request("POST", f"{PODS}?dryRun=All", pod)
    assert (answer.message, answer.warnings) == ("", "")

    [container] = pod["spec"]["containers"]
    assert container["image"] == f"localhost/{NAME}:{VERSION}"
    del container["securityContext"]["seccompProfile"]
    assert '"restricted:latest"' in plane.client.request("POST", f"{PODS}?dryRun=All", pod).message


def test_the_role_covers_what_the_manual_grants_to_a_read_only_run(plane):
    """tests/cluster/footprint.rs holds those roles to what the checks read."""
    documented = yaml.safe_load_all((CHECKOUT / "docs/rbac.yaml").read_text())
    roles = {it["metadata"]["name"]: it["rules"] for it in documented if it}
    for rule in roles[f"{NAME}:read-only"] + roles[f"{NAME}:k3s"]:
        lists = (rule.get(key, []) for key in ("apiGroups", "resources"))
        for group, path, name in itertools.product(*lists, rule.get("resourceNames", [""])):
            resource, _, part = path.partition("/")
            target = {"group": group, "resource": resource, "subresource": part, "name": name}
            for verb in ("get",) if part else ("get", "list", "watch"):
                assert is_allowed(plane, verb=verb, **target), (verb, target)


def test_the_account_can_write_nothing_and_read_no_secret(plane, pod):
    review = {"spec": {"namespace": "kube-system"}}
    (pod.root / "review").write_text(json.dumps(review))
    own = plane.program("kubectl")
    reviews = "--raw=/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
    status = json.loads(pod.run(own, "create", reviews, "-f", pod.root / "review").stdout)["status"]
    for rule in status["resourceRules"]:
        # Everybody may ask who they are.
        if not rule["resources"][0].startswith("selfsubject"):
            assert set(rule["verbs"]) <= {"get", "list", "watch"}, rule
            assert all("/" not in it or it.endswith("/scale") for it in rule["resources"]), rule

    with running_pod(plane.client, "worker", "web"):
        for command in (
            "get secrets --namespace=kube-system",
            f"get secret any --namespace={NAME}",
            "get configmaps --namespace=kube-system",
            "label node worker a=b",
            "delete pod web --namespace=default",
        ):
            assert f'User "{ACCOUNT}" cannot' in pod.run(own, *command.split()).stderr, command


def test_the_cron_job_fails_only_when_the_cluster_is_blocked(plane, pod, binary, audit):
    [container] = template(plane, f"cronjob/{NAME}-check")["spec"]["containers"]
    target = f"--to=1.{int(plane.version.split('.')[1]) + 1}"
    for flags in ([], [target]):
        done = pod.run(binary, *container["args"], *flags)
        assert done.returncode == 0, done
    with drain_stuck(plane.client, "worker"):
        done = pod.run(binary, *container["args"], target, "--retries=0")
    assert done.returncode == 1, done
    assert "default/db" in done.stdout
    assert audit.forbidden() == []
