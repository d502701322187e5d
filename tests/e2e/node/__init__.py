"""A real one-node kubeadm cluster (containerd, kubelet, static Pods) in throw-away namespaces."""

NAME = "node1"
# Exists only in the node's own network namespace.
ADDRESS = "10.99.0.1"
OLD, NEW = "1.33", "1.34"
