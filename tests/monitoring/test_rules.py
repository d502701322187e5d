"""promtool judges the alert rules."""

import yaml

from testbed.deployed import DEPLOY, kubectl

from .prometheus import RULES, promtool


def test_the_rules_are_valid_and_pass_their_tests():
    promtool("check", "rules", "--lint-fatal", RULES)
    promtool("test", "rules", RULES.with_name("alerts_test.yaml"))


def test_the_operator_gets_the_same_rules_and_finds_the_service(plane):
    built = (kubectl(plane, "kustomize", it) for it in (DEPLOY, DEPLOY / "prometheus-operator"))
    objects = {it["kind"]: it for text in built for it in yaml.safe_load_all(text)}
    assert objects["PrometheusRule"]["spec"] == yaml.safe_load(RULES.read_text())

    monitor, service = objects["ServiceMonitor"], objects["Service"]
    assert monitor["metadata"]["namespace"] == service["metadata"]["namespace"]
    assert monitor["spec"]["selector"]["matchLabels"] == service["metadata"]["labels"]
    assert monitor["spec"]["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
