# The type of each field that people set, by API version. `each` stands for every key of a map.
# A field that is not here is not judged.
kubeadm.k8s.io/v1beta3:
  <<: &cluster
    certificatesDir: string
    clusterName: string
    controlPlaneEndpoint: string
    featureGates: {each: boolean}
    imageRepository: string
    kubernetesVersion: string
    networking: {dnsDomain: string, podSubnet: string, serviceSubnet: string}
  scheduler: &component3
    extraArgs: {each: string}
    extraVolumes: &volumes
      - {name: string, hostPath: string, mountPath: string, readOnly: boolean, pathType: string}
  controllerManager: *component3
  apiServer: {<<: *component3, certSANs: [string], timeoutForControlPlane: duration}
  dns: &image {imageRepository: string, imageTag: string}
  etcd:
    external: &external {endpoints: [string], caFile: string, certFile: string, keyFile: string}
    local: &local
      <<: *image
      dataDir: string
      extraArgs: {each: string}
      peerCertSANs: [string]
      serverCertSANs: [string]

kubeadm.k8s.io/v1beta4:
  <<: *cluster
  scheduler: &component4
    extraArgs: &pairs [{name: string, value: string}]
    extraEnvs: *pairs
    extraVolumes: *volumes
  controllerManager: *component4
  apiServer: {<<: *component4, certSANs: [string]}
  dns: {<<: *image, disabled: boolean}
  proxy: {disabled: boolean}
  etcd:
    external: *external
    local: {<<: *local, extraArgs: *pairs, extraEnvs: *pairs}
  caCertificateValidityPeriod: duration
  certificateValidityPeriod: duration
  encryptionAlgorithm: string

kubelet.config.k8s.io/v1beta1:
  featureGates: {each: boolean}
  authentication:
    anonymous: {enabled: boolean}
    webhook: {enabled: boolean, cacheTTL: duration}
    x509: {clientCAFile: string}
  authorization:
    mode: string
    webhook: {cacheAuthorizedTTL: duration, cacheUnauthorizedTTL: duration}
  logging: &logging {format: string, verbosity: integer}
  memorySwap: {swapBehavior: string}
  registerWithTaints: [{key: string, value: string, effect: string}]
  address: string
  cgroupDriver: string
  cgroupRoot: string
  clusterDomain: string
  configMapAndSecretChangeDetectionStrategy: string
  containerLogMaxSize: string
  containerRuntimeEndpoint: string
  cpuManagerPolicy: string
  hairpinMode: string
  healthzBindAddress: string
  imageServiceEndpoint: string
  kubeReservedCgroup: string
  kubeletCgroups: string
  memoryManagerPolicy: string
  podLogsDir: string
  providerID: string
  reservedSystemCPUs: string
  resolvConf: string
  staticPodPath: string
  systemCgroups: string
  systemReservedCgroup: string
  tlsCertFile: string
  tlsMinVersion: string
  tlsPrivateKeyFile: string
  topologyManagerPolicy: string
  topologyManagerScope: string
  volumePluginDir: string
  cgroupsPerQOS: boolean
  cpuCFSQuota: boolean
  enableDebuggingHandlers: boolean
  enableServer: boolean
  enableSystemLogHandler: boolean
  enableSystemLogQuery: boolean
  failCgroupV1: boolean
  failSwapOn: boolean
  makeIPTablesUtilChains: boolean
  protectKernelDefaults: boolean
  registerNode: boolean
  rotateCertificates: boolean
  seccompDefault: boolean
  serializeImagePulls: boolean
  serverTLSBootstrap: boolean
  containerLogMaxFiles: integer
  eventBurst: integer
  eventRecordQPS: integer
  evictionMaxPodGracePeriod: integer
  healthzPort: integer
  imageGCHighThresholdPercent: integer
  imageGCLowThresholdPercent: integer
  kubeAPIBurst: integer
  kubeAPIQPS: integer
  maxOpenFiles: integer
  maxParallelImagePulls: integer
  maxPods: integer
  nodeLeaseDurationSeconds: integer
  nodeStatusMaxImages: integer
  oomScoreAdj: integer
  podPidsLimit: integer
  podsPerCore: integer
  port: integer
  readOnlyPort: integer
  registryBurst: integer
  registryPullQPS: integer
  cpuCFSQuotaPeriod: duration
  cpuManagerReconcilePeriod: duration
  evictionPressureTransitionPeriod: duration
  fileCheckFrequency: duration
  httpCheckFrequency: duration
  imageMaximumGCAge: duration
  imageMinimumGCAge: duration
  nodeStatusReportFrequency: duration
  nodeStatusUpdateFrequency: duration
  runtimeRequestTimeout: duration
  shutdownGracePeriod: duration
  shutdownGracePeriodCriticalPods: duration
  streamingConnectionIdleTimeout: duration
  syncFrequency: duration
  volumeStatsAggPeriod: duration
  allowedUnsafeSysctls: [string]
  clusterDNS: [string]
  enforceNodeAllocatable: [string]
  tlsCipherSuites: [string]
  cpuManagerPolicyOptions: {each: string}
  evictionHard: {each: string}
  evictionMinimumReclaim: {each: string}
  evictionSoft: {each: string}
  evictionSoftGracePeriod: {each: string}
  kubeReserved: {each: string}
  qosReserved: {each: string}
  systemReserved: {each: string}
  topologyManagerPolicyOptions: {each: string}

kubeproxy.config.k8s.io/v1alpha1:
  featureGates: {each: boolean}
  clientConnection: {kubeconfig: string, burst: integer}
  conntrack:
    maxPerCore: integer
    min: integer
    tcpCloseWaitTimeout: duration
    tcpEstablishedTimeout: duration
  nftables: &tables
    masqueradeAll: boolean
    masqueradeBit: integer
    minSyncPeriod: duration
    syncPeriod: duration
  iptables: {<<: *tables, localhostNodePorts: boolean}
  ipvs:
    excludeCIDRs: [string]
    scheduler: string
    strictARP: boolean
    minSyncPeriod: duration
    syncPeriod: duration
    tcpFinTimeout: duration
    tcpTimeout: duration
    udpTimeout: duration
  logging: *logging
  bindAddress: string
  clusterCIDR: string
  detectLocalMode: string
  healthzBindAddress: string
  hostnameOverride: string
  metricsBindAddress: string
  mode: string
  portRange: string
  bindAddressHardFail: boolean
  enableProfiling: boolean
  oomScoreAdj: integer
  configSyncPeriod: duration
  nodePortAddresses: [string]
