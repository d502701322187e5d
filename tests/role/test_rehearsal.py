"""The rehearsal's retry rules, with a scripted kubeadm. tests/e2e rehearses with the real one."""

import pytest
from role_project import include

from testbed.controller import write_program
from testbed.objects import jobs_denied

CREATE_JOB = "[ERROR CreateJob]: Job did not complete in 15s"
NOT_READY = "[ERROR ControlPlaneNodesReady]: there are NotReady control-planes"

KUBEADM = """\
#!/bin/sh
cd "$(dirname "$0")"
[ "$1" != version ] || exec cat version
echo "$*" >>runs
error=$(sed -n "$(wc -l <runs)p" errors)
[ -z "$error" ] || { echo "$error" >&2; exit 1; }
"""


@pytest.fixture
def kubeadm(project, alone, kubespray):
    """Installs a kubeadm that fails with each of `errors` in turn, and gives its runs so far."""
    project.install()
    folder = project.bin
    for inventory in (alone, kubespray):
        inventory["all"]["vars"] |= {
            "bin_dir": str(folder),
            "admission_ready_rehearse": True,
            "admission_ready_rehearse_retries": "2",
            "admission_ready_rehearse_delay": "0",
        }

    def install(*errors, version="v1.34.3"):
        write_program(folder / "kubeadm", KUBEADM)
        (folder / "version").write_text(version)
        (folder / "errors").write_text("\n".join(errors))
        (folder / "runs").write_text("")
        return lambda: (folder / "runs").read_text().splitlines()

    return install


def test_it_is_retried_while_create_job_fails(project, kubespray, kubeadm, plane):
    runs = kubeadm(CREATE_JOB, CREATE_JOB)
    run = project.play(kubespray, [include("main", kubeadm_ignore_preflight_errors=["Swap"])])
    assert run.ok
    assert "passed on attempt 3" in run.output
    command = (
        f"upgrade apply phase preflight --yes v1.34.3 --kubeconfig={plane.kubeconfig} "
        f"--ignore-preflight-errors=Swap --config={plane.folder}/kubeadm-config.yaml"
    )
    assert runs() == [command] * 3


@pytest.mark.parametrize("error", ["could not load the kubeconfig", f"{CREATE_JOB} {NOT_READY}"])
def test_any_other_error_fails_at_once(project, alone, kubeadm, error):
    runs = kubeadm(error)
    run = project.play(alone, [include("main")])
    assert not run.ok
    assert f"kubeadm's preflight failed. {project.home}/bin/kubeadm: {error}" in run.output
    assert (len(runs()), len(run.calls)) == (1, 1)


@pytest.mark.thorough
def test_giving_up_asks_the_module_for_the_cause(project, alone, kubeadm, plane):
    runs = kubeadm(*[CREATE_JOB] * 9)
    unexplained = project.play(alone, [include("main")])
    assert not unexplained.ok
    assert "look at the pause image" in unexplained.output
    assert (len(runs()), len(unexplained.calls)) == (3, 2)

    with jobs_denied(plane.client):
        explained = project.play(alone, [include("main", admission_ready_on_failure="warn")])
    assert explained.ok
    assert "no-jobs" in explained.output.partition("CreateJob check kept failing.")[2]


def test_a_kubeadm_without_phases_plans_instead(project, alone, kubeadm, plane):
    runs = kubeadm(version="v1.31.4")
    assert project.play(alone, [include("main")]).ok
    assert runs() == [f"upgrade plan v1.31.4 --kubeconfig={plane.kubeconfig}"]


@pytest.mark.usefixtures("kubeadm")
@pytest.mark.thorough
def test_a_missing_kubeadm_is_named_but_not_needed_in_check_mode(project, alone):
    by_flag = project.play(alone, [include("main")], "--check")
    by_keyword = project.play(alone, [include("main")], check_mode=True)
    for checked in (by_flag, by_keyword):
        assert checked.ok
        assert len(checked.calls) == 1
        assert "preflight passed" not in checked.output

    run = project.play(alone, [include("main")])
    assert not run.ok
    assert f"{project.home}/bin/kubeadm: " in run.output.partition("Stop the upgrade")[2]
