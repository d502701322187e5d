"""Real kubeadm clusters, whose nodes are namespaces of this machine and leave nothing on it."""

from pathlib import Path

from testbed import cache_dir

OLD, NEW = "1.33", "1.34"
HERE = Path(__file__).parent
HOME = cache_dir() / "e2e"
