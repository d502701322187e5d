---
# For a Prometheus that prometheus-operator runs:
#
#   kubectl apply -k deploy/prometheus-operator
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: admission-ready
resources:
  - monitor.yaml
  - rules.yaml
labels:
  # Add the labels by which your Prometheus selects its rules and monitors, such as `release`.
  - pairs:
      app.kubernetes.io/name: admission-ready
