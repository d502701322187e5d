"""What the role shows and writes, for one cluster and for many."""

import json
from contextlib import ExitStack

import pytest
import yaml
from junitparser import JUnitXml
from role_project import NO_PROGRAMS, include

from testbed.controller import write_program
from testbed.objects import drain_stuck, jobs_denied
from testbed.stock import stock_node

MANIFESTS = "etc/kubernetes/manifests"


def with_a_copy(root, program):
    """A node with two files for one static Pod."""
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": program}, "spec": {}}
    for name in (f"{program}.yaml", f"{program}.yaml.bak"):
        write_program(stock_node(root) / MANIFESTS / name, json.dumps(pod))
    return {"admission_ready_host_root": str(root)}


def test_a_failed_survey_shows_each_finding_once_and_leaves_a_report(project, kubespray, plane):
    project.install("collection")
    del kubespray["kube_control_plane"]["hosts"]["cp2"]
    kubespray["kube_control_plane"]["hosts"]["cp1"] = with_a_copy(project.home / "cp1", "agent")
    kubespray["kube_node"]["hosts"]["worker"] = with_a_copy(project.home / "worker", "other")
    waive = [
        {"code": "pdb_unsatisfiable", "object": "*/db-0", "reason": "{{ '{{' }} 6 + 7 }} <b>"},
        {"code": "static_pod_duplicate", "object": "File/*/agent*", "reason": "on the node"},
        {"code": "pdb_overlap", "object": "*/gone", "reason": "stale"},
    ]
    variables = {"admission_ready_report": "new/report.md", "admission_ready_waive": waive}
    with ExitStack() as stack:
        for number in range(15):
            stack.enter_context(drain_stuck(plane.client, "worker", f"db-{number}"))
        run = project.play(
            kubespray, [include("before_upgrade", project.role, **variables)], "--check"
        )
    assert not run.ok
    report = (project.home / "new/report.md").read_text()
    for text in (run.output, report):
        for number in range(15):
            assert text.count(f"default/db-{number} allows no eviction") == 1
        assert text.count("matches no finding") == 1
        assert text.count("other.yaml.bak") >= 1
        assert "{{ 6 + 7 }}" in text
    assert "[WARNING]" not in run.output
    assert report.startswith("# Not ready: ")
    for words in ("### Namespace default", "### Node worker", "| on the node |", "&lt;b&gt;"):
        assert words in report


def test_a_path_that_ends_in_html_gets_the_page_with_the_nodes_findings(project, alone, plane):
    project.install()
    variables = with_a_copy(project.home / "box", "agent") | {"admission_ready_report": "a.html"}
    variables["admission_ready_checks"] = "host,drain"
    with drain_stuck(plane.client, "worker"):
        assert not project.play(alone, [include("before_upgrade", **variables)]).ok
    page = (project.home / "a.html").read_text()
    for words in ("<h1>Not ready</h1>", "default/db allows no eviction", "defines the static"):
        assert page.count(words) == 1
    assert "On node box." in page


@pytest.mark.thorough
def test_no_report_overwrites_another_and_none_needs_the_module(project, alone, plane):
    project.install()
    alone["all"]["hosts"][NO_PROGRAMS] = {}
    alone["all"]["vars"] |= {"admission_ready_on_failure": "warn", "admission_ready_retries": 0}
    to_xml = {"admission_ready_report": "gate.xml"}
    tasks = [
        include(
            "before_upgrade",
            admission_ready_report="all.json",
            admission_ready_checks="host,hazards",
        ),
        include("after_restart", admission_ready_checks="hazards", **to_xml),
        include("main", **to_xml),
        {"debug": {"msg": "kept {{ admission_ready_result.warnings | default([]) | length }}"}},
    ]
    tasks[1]["when"] = "inventory_hostname == 'box'"
    tasks[2]["vars"]["admission_ready_waive"] = {
        "code": "pdb_overlap",
        "object": "*",
        "reason": "old",
        "until": "2020-01-01",
    }
    with jobs_denied(plane.client):
        run = project.play(alone, tasks)
    assert run.ok
    assert "kept 1" in run.output
    saved = json.loads((project.home / "all.json").read_text())
    assert (saved["ready"], saved["cluster"]["server"]) == (False, plane.servers[0].url)
    assert {host: it["ready"] for host, it in saved["nodes"].items()} == {
        "box": True,
        NO_PROGRAMS: False,
    }
    files = {path.name: JUnitXml.fromfile(str(path)) for path in project.home.glob("gate*.xml")}
    assert {name: (it.failures, it.errors) for name, it in files.items()} == {
        "gate.xml": (0, 0),
        "gate.main.box.xml": (1, 0),
        f"gate.main.{NO_PROGRAMS}.xml": (0, 1),
    }

    misnamed = include(
        "before_upgrade", admission_ready_report="a.txt", admission_ready_checks="hazards"
    )
    warned = project.play(alone, [misnamed], hosts="box")
    assert warned.ok
    assert "No report was written: admission_ready_report must end in .md" in warned.output


def test_many_clusters_give_a_report_each_and_one_table(project, plane):
    project.install("collection")
    config = yaml.safe_load(plane.kubeconfig.read_text())
    context, cluster = config["contexts"][0]["context"], config["clusters"][0]["cluster"]
    # Its certificate is not for this name.
    config["clusters"].append({"name": "away", "cluster": cluster | {"tls-server-name": "other"}})
    config["contexts"] = [
        {"name": "admin@good", "context": context},
        {"name": "a/b", "context": context},
        {"name": "away", "context": context | {"cluster": "away"}},
    ]
    write_program(project.home / "clusters.conf", yaml.safe_dump(config))
    project.environment["KUBECONFIG"] = "clusters.conf"
    hosts = {
        "admin@good": {},
        "skipping": {"admission_ready_context": "a/b", "admission_ready_target_version": "1.37"},
        "away": {},
        "misspelt": {},
        "unsaved": {
            "admission_ready_context": "a/b",
            "admission_ready_report": "clusters.conf/a.md",
        },
    }
    inventory = {"all": {"hosts": hosts, "vars": {"admission_ready_retries": 0}}}
    run = project.playbook(inventory, project.shipped("survey"))
    assert set(run.failed_hosts) == {"skipping", "away", "misspelt", "unsaved"}
    table = run.output.partition("Show all the clusters")[2].partition("TASK")[0].splitlines()
    rows = {row[0]: " ".join(row[1:]) for line in table if (row := line.strip(' ",').split())}
    assert rows["admin@good"] == f"v{plane.version} - ready 0 -"
    assert "1.37 NOT READY" in rows["skipping"]
    assert "upgrade_skips_minor" in rows["skipping"]
    assert rows["away"].endswith("tls_untrusted")
    assert rows["misspelt"].startswith("- - NOT CHECKED 0 Cannot use")
    titles = {it.stem: it.read_text().splitlines()[0] for it in project.home.glob("reports/*.md")}
    assert titles == {
        "admin@good": "# Ready: `admin@good`",
        "skipping": "# Not ready: a/b",
        "away": "# Not ready: away",
        "misspelt": "# Not ready",
    }
    page = (project.home / "reports/all-clusters.html").read_text()
    assert "<h1>2 of 5 clusters ready</h1>" in page
    assert all(f"<b>{name}</b>" in page for name in hosts)


@pytest.mark.parametrize(
    ("entry_point", "refused"),
    [
        ("before_upgrade", {"admission_ready_on_failure": "warning"}),
        ("main", {"admission_ready_strict": "{{ misspelt }}"}),
        ("after_upgrade", {"admission_ready_enabled": "maybe"}),
    ],
)
def test_an_old_report_does_not_outlive_a_refusal(project, alone, entry_point, refused):
    project.install()
    old = write_program(project.home / "report.md", "# Ready")
    other = write_program(project.home / "notes.txt", "mine")
    off = include(entry_point, admission_ready_report=str(old), admission_ready_enabled=False)
    misnamed = include(entry_point, admission_ready_report=str(other), **refused)
    assert not project.play(alone, [off, misnamed]).ok
    assert (old.exists(), other.exists()) == (True, True)
    run = project.play(alone, [include(entry_point, admission_ready_report=str(old), **refused)])
    assert (run.ok, run.calls, old.exists()) == (False, [], False)
