--- # noqa: galaxy[no-repository]
namespace: k8s_upgrade
name: preflight
version: 0.2.0
description: Tells whether a Kubernetes cluster will really accept its upgrade
readme: README.md
authors:
  - The admission_ready contributors
license:
  - Apache-2.0
tags:
  - infrastructure
  - kubernetes
  - kubeadm
  - kubespray
  - k3s
# The Rust source stays in: an install from git builds the binary from it.
build_ignore:
  - .*
  - Makefile
  - dist
  - library/admission_ready
  - molecule
  - packaging
  - playbooks/library
  - playbooks/roles
  - target
  - tests
