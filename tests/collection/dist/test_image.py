"""The image as a registry and a node get it, with crane as the judge, and its manifests."""

import json
import shutil
import subprocess
import sys
import tarfile
from contextlib import closing

import pytest

from testbed import ControlPlane, install_conda, wait_for
from testbed.controller import CHECKOUT
from testbed.deployed import DEPLOY, IMAGE, MANIFESTS, NAME, VERSION, Pod, deploy
from testbed.exporter import get
from testbed.objects import add_node, created, serve_plans
from testbed.sandbox import Sandbox

MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
PLANS = "/apis/upgrade.cattle.io/v1/namespaces/default/plans"


def crane_program():
    return install_conda("crane", ["crane==0.21.6"]) / "bin/crane"


def crane(*arguments):
    return subprocess.check_output([crane_program(), *arguments], env={})


def unpack(archive, folder):
    with tarfile.open(archive) as packed:
        packed.extractall(folder, filter="tar")
    return folder


@pytest.fixture(scope="module")
def pushed():
    """Its name in a registry on loopback."""
    with closing(Sandbox()) as sandbox:
        address = f"127.0.0.1:{sandbox.reserve_port()}"
        sandbox.spawn("registry", [crane_program(), "registry", "serve", f"--address={address}"])
        wait_for("the registry", lambda: get(address, "/v2/").ok)
        name = f"{address}/{NAME}:{VERSION}"
        crane("push", unpack(IMAGE, sandbox.folder / "layout"), name)
        yield name


@pytest.fixture
def plane():
    """Its own, since the manifests and the Plans' kind stay in it."""
    with ControlPlane() as running:
        add_node(running.client, "worker")
        yield running


def pulled(name, architecture, root):
    """Unpacks its files into `root`, and gives its configuration."""
    platform = f"--platform=linux/{architecture}"
    crane("export", platform, name, root.with_suffix(".tar"))
    unpack(root.with_suffix(".tar"), root)
    return json.loads(crane("config", platform, name))["config"]


@pytest.mark.parametrize("architecture", MACHINES)
def test_each_platform_is_valid_and_holds_its_binary(pushed, dist, tmp_path, architecture):
    assert b"PASS" in crane("validate", f"--platform=linux/{architecture}", f"--remote={pushed}")
    root = tmp_path / "root"
    [program] = pulled(pushed, architecture, root)["Entrypoint"]
    binary = dist / f"admission_ready-linux-{MACHINES[architecture]}"
    assert (root / program.lstrip("/")).read_bytes() == binary.read_bytes()


def test_its_files_are_enough_for_a_survey_by_its_user(pushed, plane, tmp_path):
    deploy(plane, unpack(MANIFESTS, tmp_path) / "deploy")
    root = tmp_path / "root"
    config = pulled(pushed, "amd64", root)
    assert not config["User"].startswith("0")
    variables = Pod(plane, root).variables
    command = [shutil.which("chroot"), f"--userspec={config['User']}", root, *config["Entrypoint"]]

    def survey(zone):
        window = {"startTime": "01:00", "endTime": "03:00", "timeZone": zone}
        spec = {"version": "v1.34.3+k3s1", "upgrade": {"image": "upgrade"}, "window": window}
        plan = {"apiVersion": "upgrade.cattle.io/v1", "kind": "Plan", "spec": spec}
        flags = ["check", "--checks=all", "--read-only", "--retries=0", "--output=json"]
        with created(plane.client, PLANS, "nightly", plan):
            done = subprocess.run([*command, *flags], env=variables, capture_output=True, text=True)
        assert json.loads(done.stdout)["cluster"]["context"] == "in-cluster"
        return done.stdout

    serve_plans(plane.client)
    assert "is no time zone" in survey("Europe/Atlantis")
    assert "time zone" not in survey("Europe/Berlin")


def test_another_build_gives_the_same_bytes(dist, tmp_path):
    for binary in dist.glob("admission_ready-linux-*"):
        shutil.copyfile(binary, tmp_path / binary.name)
    script = f"import dist; dist.DIST = dist.Path('{tmp_path}')"
    script += "; dist.build_image(); dist.pack_manifests()"
    subprocess.run([sys.executable, "-c", script], cwd=CHECKOUT / "packaging", check=True)
    for path in (IMAGE, MANIFESTS):
        assert (tmp_path / path.name).read_bytes() == path.read_bytes()


def test_the_manifests_are_all_of_deploy(tmp_path):
    subprocess.run(["diff", "-r", DEPLOY, unpack(MANIFESTS, tmp_path) / "deploy"], check=True)
