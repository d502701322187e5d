---
galaxy_info:
  author: The admission_ready contributors
  description: Waits until a Kubernetes cluster will really accept its upgrade
  license: Apache-2.0
  min_ansible_version: "2.16"
  galaxy_tags: [kubernetes, kubeadm, kubespray, upgrade]
dependencies: []
