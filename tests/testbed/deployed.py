"""What deploy/ puts into a cluster, and how a Pod of it sees that cluster."""

import subprocess
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

from .control_plane import ControlPlane
from .controller import CHECKOUT
from .waiting import wait_for

VERSION = tomllib.loads((CHECKOUT / "Cargo.toml").read_text())["package"]["version"]
DEPLOY = CHECKOUT / "deploy"
IMAGE = CHECKOUT / f"dist/admission_ready-{VERSION}-image.tar"
MANIFESTS = CHECKOUT / f"dist/admission_ready-{VERSION}-deploy.tar.gz"
#: Of the Namespace, the ServiceAccount, the Deployment and the Service.
NAME = "admission-ready"
ACCOUNT = f"system:serviceaccount:{NAME}:{NAME}"
ACCOUNT_FOLDER = "var/run/secrets/kubernetes.io/serviceaccount"

# Hides this machine's own cluster, if it has one.
AS_IN_A_POD = """
for folder in /var/run /etc/kubernetes /etc/rancher; do
    [ ! -d $folder ] || mount -t tmpfs tmpfs $folder
done
ln -s "$0/var/run/secrets" /var/run/secrets
exec env -i "$@"
"""


def kubectl(plane: ControlPlane, *arguments: str | Path) -> str:
    """As the administrator. A warning is a failure."""
    flags = [f"--kubeconfig={plane.kubeconfig}", "--warnings-as-errors"]
    return subprocess.check_output([plane.program("kubectl"), *flags, *arguments], text=True)


def deploy(plane: ControlPlane, folder: Path = DEPLOY) -> None:
    """Apply the manifests, and wait until their role counts."""
    kubectl(plane, "apply", "--kustomize", folder)
    wait_for("the role", lambda: is_allowed(plane, verb="list", resource="nodes"))


def is_allowed(plane: ControlPlane, **attributes: str) -> bool:
    """Whether the ServiceAccount may do that to a resource."""
    review = {"spec": {"user": ACCOUNT, "resourceAttributes": attributes}}
    reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    return bool(plane.client.request("POST", reviews, review).json()["status"]["allowed"])


class Pod:
    """The variables that a kubelet would set, and under `root` the files that it would mount."""

    def __init__(self, plane: ControlPlane, root: Path) -> None:
        server = urlsplit(plane.servers[0].url)
        self.variables = {
            "KUBERNETES_SERVICE_HOST": str(server.hostname),
            "KUBERNETES_SERVICE_PORT": str(server.port),
        }
        self.root, self.folder = root, root / ACCOUNT_FOLDER
        self.folder.mkdir(parents=True)
        (self.folder / "ca.crt").write_bytes(plane.authority.identity.certificate.read_bytes())
        self._plane = plane
        self.issue_token()

    def issue_token(self, **spec: object) -> None:
        """Replace the token at one stroke, as the kubelet does."""
        path = f"/api/v1/namespaces/{NAME}/serviceaccounts/{NAME}/token"
        issued = self._plane.client.request("POST", path, {"spec": spec}).json()
        (self.folder / "new").write_text(issued["status"]["token"])
        (self.folder / "new").rename(self.folder / "token")

    def entered(self, *command: str | Path) -> list[str | Path]:
        """The command line that runs `command` with those and no kubeconfig."""
        variables = [f"{name}={value}" for name, value in self.variables.items()]
        apart = ["unshare", "--map-root-user", "--mount", "sh", "-ec", AS_IN_A_POD]
        return [*apart, self.root, f"HOME={self.root}", *variables, *command]

    def run(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        """Run `command` to its end."""
        return subprocess.run(self.entered(*command), capture_output=True, text=True, check=False)
