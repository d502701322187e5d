.PHONY: dist test-dist

dist: tools
	"$(VENV)/bin/python" packaging/dist.py

# Needs root, for mount namespaces and chroot.
test-dist: dist
	"$(VENV)/bin/pytest" tests/collection/dist
