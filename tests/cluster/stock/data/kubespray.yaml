# kubespray's sample inventory. Its highly available form is that of more than one node.
kubeadm:
  clusterName: cluster.local
  certificatesDir: /etc/kubernetes/ssl
  dns: {disabled: true}
  etcd:
    external:
      endpoints: ["https://etcd.example.com:2379"]
      caFile: /etc/ssl/etcd/ssl/ca.pem
      certFile: /etc/ssl/etcd/ssl/node.pem
      keyFile: /etc/ssl/etcd/ssl/node-key.pem
  apiServer:
    extraArgs:
      {etcd-compaction-interval: 5m0s, default-not-ready-toleration-seconds: "300", default-unreachable-toleration-seconds: "300",
       anonymous-auth: "True", authorization-mode: "Node,RBAC", bind-address: "::", endpoint-reconciler-type: lease,
       service-node-port-range: 30000-32767, kubelet-preferred-address-types: "InternalDNS,InternalIP,Hostname",
       profiling: "False", request-timeout: 1m0s, enable-aggregator-routing: "False", service-account-lookup: "True",
       storage-backend: etcd3, allow-privileged: "true", event-ttl: 1h0m0s}
    extraVolumes: [{name: usr-share-ca-certificates, hostPath: /usr/share/ca-certificates, mountPath: /usr/share/ca-certificates, readOnly: true}]
  controllerManager:
    extraArgs: {node-monitor-grace-period: 40s, node-monitor-period: 5s, allocate-node-cidrs: "false", profiling: "False", bind-address: "::"}
  scheduler:
    extraArgs: {bind-address: "::", config: /etc/kubernetes/kubescheduler-config.yaml, profiling: "False"}
    extraVolumes: [{name: config, hostPath: /etc/kubernetes/kubescheduler-config.yaml, mountPath: /etc/kubernetes/kubescheduler-config.yaml, readOnly: true}]
proxy:
  apiVersion: v1
  kind: Pod
  metadata: {name: nginx-proxy, namespace: kube-system, labels: {k8s-app: kube-nginx}}
  spec: {hostNetwork: true, priorityClassName: system-node-critical, containers: [{name: nginx-proxy, image: nginx}]}
namespace: kube-system
entries:
  - {run: calico-node, kind: DaemonSet, spec: &everywhere {hostNetwork: true, priorityClassName: system-node-critical, tolerations: [{operator: Exists}]}}
  - {run: nodelocaldns, kind: DaemonSet, spec: *everywhere}
  - run: calico-kube-controllers
    spec: &critical
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
  - {run: dns-autoscaler, spec: *critical}
  - run: coredns
    labels: &dns {k8s-app: kube-dns}
    ha: {replicas: 2}
    spec:
      <<: *critical
      containers: [{name: coredns, image: $COREDNS, resources: {requests: {cpu: 100m, memory: 70Mi}}}]
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 100, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: *dns}}}
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: coredns}
    data:
      Corefile: |
        .:53 {
          errors {
          }
          health {
            lameduck 5s
          }
          ready
          kubernetes cluster.local in-addr.arpa ip6.arpa {
            pods insecure
            fallthrough in-addr.arpa ip6.arpa
          }
          prometheus :9153
          forward . /etc/resolv.conf {
            prefer_udp
            max_concurrent 1000
          }
          cache 30
          loop
          reload
          loadbalance
        }
