---
# Runs `admission_ready serve` in the cluster:
#
#   kubectl apply -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: admission-ready
resources:
  - namespace.yaml
  - rbac.yaml
  - serve.yaml
  - check.yaml
labels:
  - pairs:
      app.kubernetes.io/name: admission-ready
    includeTemplates: true
images:
  # This is the name under which a node imports the image. If you push it to a registry, put that
  # repository in newName.
  - name: admission-ready
    newName: localhost/admission-ready
    newTag: 0.2.0
