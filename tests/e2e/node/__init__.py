"""The node that the upgrade is proved on: it runs for real, and leaves nothing on the host."""

NAME = "node1"
# Exists only in the node's own network namespace.
ADDRESS = "10.99.0.1"
OLD, NEW = "1.33", "1.34"
