.PHONY: dist test-dist

dist: tools
	python packaging/dist.py

# Needs root, for mount namespaces and chroot.
test-dist: dist
	$(PYTEST) tests/collection/dist
