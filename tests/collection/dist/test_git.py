"""Installs from a git URL, with real cargo builds."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
from collection_user import User, assert_ready, write_script
from testbed.controller import CHECKOUT
from testbed.programs import NEWEST_ANSIBLE, OLDEST_ANSIBLE, install_ansible

# The way of installing is under test here, not the optimiser, which would take minutes more.
QUICK_BUILD = {
    "CARGO_TARGET_DIR": str(
        Path(os.environ.get("CARGO_TARGET_DIR") or CHECKOUT / "target").absolute() / "from-git"
    ),
    "CARGO_PROFILE_RELEASE_OPT_LEVEL": "0",
    "CARGO_PROFILE_RELEASE_LTO": "off",
    "CARGO_PROFILE_RELEASE_CODEGEN_UNITS": "16",
}
# With other settings than the plugin's, every dependency would be compiled a second time.
AS_THE_PLUGIN_BUILDS = {
    "CARGO_BUILD_TARGET": "host-tuple",
    "RUSTFLAGS": f"{os.environ.get('RUSTFLAGS', '')} -Ctarget-feature=+crt-static",
}
RUST_HOMES = {
    name: os.environ.get(name) or str(Path.home() / folder)
    for name, folder in {"CARGO_HOME": ".cargo", "RUSTUP_HOME": ".rustup"}.items()
}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """A repository of the checkout as it is now, committed or not."""
    repository = tmp_path_factory.mktemp("git") / "admission_ready"
    subprocess.run(["git", "init", "--quiet", repository], check=True)
    git = ["git", f"--git-dir={repository}/.git", f"--work-tree={CHECKOUT}"]
    author = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    subprocess.run([*git, "add", "--all"], cwd=CHECKOUT, check=True)
    subprocess.run([*git, *author, "commit", "--quiet", "--message=Snapshot"], check=True)
    return f"file://{repository}"


def test_the_collection_builds_a_static_binary_once(
    url, plane, gate, system_programs, tmp_path_factory
):
    cache = tmp_path_factory.mktemp("cache")
    for version in (NEWEST_ANSIBLE, OLDEST_ANSIBLE):
        ansible = User(tmp_path_factory.mktemp("home"), install_ansible(version), system_programs)
        ansible.install(f"git+{url}")
        ansible.environment["ADMISSION_READY_CACHE"] = str(cache)
        # The second controller has no cargo, and finds what the first one built.
        builds = version == NEWEST_ANSIBLE
        if builds:
            give_cargo(ansible)

        assert_ready(ansible.module(gate))
        assert ("Building admission_ready" in ansible.output) == builds
        assert_ready(ansible.role(plane.kubeconfig))
        ansible.before_and_after(plane)

    (binary,) = cache.glob("builds/*/bin/admission_ready")
    assert b"INTERP" not in subprocess.check_output(["readelf", "--segments", binary])


def give_cargo(ansible):
    """The user's own cargo with its settings, but not the programs that it has installed."""
    settings = RUST_HOMES | QUICK_BUILD | {"PATH": os.environ["PATH"]}
    assignments = shlex.join(f"{name}={value}" for name, value in settings.items())
    write_script(ansible.bin / "cargo", f'exec env {assignments} cargo "$@"')
    ansible.environment = os.environ | ansible.environment
    ansible.environment.pop("CARGO_HOME", None)


def test_cargo_install_gives_the_command_and_serves_the_collection(controller, url, plane, gate):
    install = ["cargo", "install", "--locked", "--git", url, "--root", controller.home]
    subprocess.run(install, env=os.environ | QUICK_BUILD | AS_THE_PLUGIN_BUILDS, check=True)

    check = [controller.bin / "admission_ready", "check", "--kubeconfig", plane.kubeconfig]
    assert_ready(json.loads(subprocess.check_output([*check, "--output", "json"])))

    controller.install(f"git+{url}")
    assert_ready(controller.module(gate))
