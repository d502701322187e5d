# What the programs of 1.30 to 1.34 do unasked, as their --help tells. A test holds this to each of them.
---
# The defaults that are the same in each minor that has the flag, less empty ones and the flags that kubeadm writes.
flags:
  kube-apiserver: >-
    aggregator-reject-forwarding-redirect=true anonymous-auth=true audit-log-batch-buffer-size=10000
    audit-log-batch-max-size=1 audit-log-batch-max-wait=0s audit-log-batch-throttle-burst=0
    audit-log-batch-throttle-enable=false audit-log-batch-throttle-qps=0 audit-log-compress=false audit-log-format=json
    audit-log-maxage=0 audit-log-maxbackup=0 audit-log-maxsize=0 audit-log-mode=blocking
    audit-log-truncate-enabled=false audit-log-truncate-max-batch-size=10485760 audit-log-truncate-max-event-size=102400
    audit-log-version=audit.k8s.io/v1 audit-webhook-batch-buffer-size=10000 audit-webhook-batch-max-size=400
    audit-webhook-batch-max-wait=30s audit-webhook-batch-throttle-burst=15 audit-webhook-batch-throttle-enable=true
    audit-webhook-batch-throttle-qps=10 audit-webhook-initial-backoff=10s audit-webhook-mode=batch
    audit-webhook-truncate-enabled=false audit-webhook-truncate-max-batch-size=10485760
    audit-webhook-truncate-max-event-size=102400 audit-webhook-version=audit.k8s.io/v1
    authentication-token-webhook-cache-ttl=2m0s authentication-token-webhook-version=v1beta1
    authorization-webhook-cache-authorized-ttl=5m0s authorization-webhook-cache-unauthorized-ttl=30s
    authorization-webhook-version=v1beta1 bind-address=0.0.0.0
    cloud-provider-gce-l7lb-src-cidrs=130.211.0.0/22,35.191.0.0/16 contention-profiling=false
    coordinated-leadership-lease-duration=15s coordinated-leadership-renew-deadline=10s
    coordinated-leadership-retry-period=2s default-not-ready-toleration-seconds=300
    default-unreachable-toleration-seconds=300 delete-collection-workers=1 disable-http2-serving=false
    emulation-forward-compatible=false enable-aggregator-routing=false enable-garbage-collector=true
    enable-priority-and-fairness=true encryption-provider-config-automatic-reload=false endpoint-reconciler-type=lease
    etcd-compaction-interval=5m0s etcd-count-metric-poll-period=1m0s etcd-db-metric-poll-interval=30s
    etcd-healthcheck-timeout=2s etcd-prefix=/registry etcd-readycheck-timeout=2s event-ttl=1h0m0s goaway-chance=0
    http2-max-streams-per-connection=0 kubelet-timeout=5s kubernetes-service-node-port=0 lease-reuse-duration-seconds=60
    livez-grace-period=0s log-json-split-stream=false log-text-split-stream=false logging-format=text
    max-connection-bytes-per-sec=0 max-mutating-requests-inflight=200 max-requests-inflight=400 min-request-timeout=1800
    oidc-signing-algs=RS256 oidc-username-claim=sub permit-address-sharing=false permit-port-sharing=false
    profiling=true request-timeout=1m0s runtime-config-emulation-forward-compatible=false
    service-account-extend-token-expiration=true service-account-lookup=true service-account-max-token-expiration=0s
    service-node-port-range=30000-32767 shutdown-delay-duration=0s shutdown-send-retry-after=false
    shutdown-watch-termination-grace-period=0s storage-initialization-timeout=1m0s
    storage-media-type=application/vnd.kubernetes.protobuf watch-cache=true
  kube-controller-manager: >-
    attach-detach-reconcile-sync-period=1m0s authentication-skip-lookup=false authentication-token-webhook-cache-ttl=10s
    authentication-tolerate-lookup-failure=false authorization-always-allow-paths=/healthz,/readyz,/livez
    authorization-webhook-cache-authorized-ttl=10s authorization-webhook-cache-unauthorized-ttl=10s
    cidr-allocator-type=RangeAllocator cluster-signing-duration=8760h0m0s concurrent-cron-job-syncs=5
    concurrent-daemonset-syncs=2 concurrent-deployment-syncs=5 concurrent-endpoint-syncs=5
    concurrent-ephemeralvolume-syncs=5 concurrent-gc-syncs=20 concurrent-horizontal-pod-autoscaler-syncs=5
    concurrent-job-syncs=5 concurrent-namespace-syncs=10 concurrent-rc-syncs=5 concurrent-replicaset-syncs=5
    concurrent-resource-quota-syncs=5 concurrent-service-endpoint-syncs=5 concurrent-service-syncs=1
    concurrent-serviceaccount-token-syncs=5 concurrent-statefulset-syncs=5 concurrent-ttl-after-finished-syncs=5
    concurrent-validating-admission-policy-status-syncs=5 configure-cloud-routes=true contention-profiling=false
    controller-start-interval=0s disable-attach-detach-reconcile-sync=false disable-force-detach-on-timeout=false
    disable-http2-serving=false enable-dynamic-provisioning=true enable-garbage-collector=true
    enable-hostpath-provisioner=false enable-leader-migration=false endpoint-updates-batch-period=0s
    endpointslice-updates-batch-period=0s flex-volume-plugin-dir=/usr/libexec/kubernetes/kubelet-plugins/volume/exec/
    horizontal-pod-autoscaler-cpu-initialization-period=5m0s horizontal-pod-autoscaler-downscale-stabilization=5m0s
    horizontal-pod-autoscaler-initial-readiness-delay=30s horizontal-pod-autoscaler-sync-period=15s
    horizontal-pod-autoscaler-tolerance=0.1 http2-max-streams-per-connection=0 kube-api-burst=30
    kube-api-content-type=application/vnd.kubernetes.protobuf kube-api-qps=20 large-cluster-size-threshold=50
    leader-elect-lease-duration=15s leader-elect-renew-deadline=10s leader-elect-resource-lock=leases
    leader-elect-resource-name=kube-controller-manager leader-elect-resource-namespace=kube-system
    leader-elect-retry-period=2s legacy-service-account-token-clean-up-period=8760h0m0s log-json-split-stream=false
    log-text-split-stream=false logging-format=text max-endpoints-per-slice=100 min-resync-period=12h0m0s
    mirroring-concurrent-service-endpoint-syncs=5 mirroring-endpointslice-updates-batch-period=0s
    mirroring-max-endpoints-per-subset=1000 namespace-sync-period=5m0s node-cidr-mask-size=0 node-cidr-mask-size-ipv4=0
    node-cidr-mask-size-ipv6=0 node-eviction-rate=0.1 node-monitor-period=5s node-startup-grace-period=1m0s
    permit-address-sharing=false permit-port-sharing=false profiling=true pv-recycler-increment-timeout-nfs=30
    pv-recycler-minimum-timeout-hostpath=60 pv-recycler-minimum-timeout-nfs=300
    pv-recycler-timeout-increment-hostpath=30 pvclaimbinder-sync-period=15s
    requestheader-extra-headers-prefix=x-remote-extra- requestheader-group-headers=x-remote-group
    requestheader-username-headers=x-remote-user resource-quota-sync-period=5m0s route-reconciliation-period=10s
    secondary-node-eviction-rate=0.01 terminated-pod-gc-threshold=12500 unhealthy-zone-threshold=0.55
  kube-scheduler: >-
    authentication-skip-lookup=false authentication-token-webhook-cache-ttl=10s
    authentication-tolerate-lookup-failure=true authorization-always-allow-paths=/healthz,/readyz,/livez
    authorization-webhook-cache-authorized-ttl=10s authorization-webhook-cache-unauthorized-ttl=10s
    contention-profiling=true disable-http2-serving=false http2-max-streams-per-connection=0 kube-api-burst=100
    kube-api-content-type=application/vnd.kubernetes.protobuf kube-api-qps=50 leader-elect-lease-duration=15s
    leader-elect-renew-deadline=10s leader-elect-resource-lock=leases leader-elect-resource-name=kube-scheduler
    leader-elect-resource-namespace=kube-system leader-elect-retry-period=2s log-json-split-stream=false
    log-text-split-stream=false logging-format=text permit-address-sharing=false permit-port-sharing=false
    pod-max-in-unschedulable-pods-duration=5m0s profiling=true requestheader-extra-headers-prefix=x-remote-extra-
    requestheader-group-headers=x-remote-group requestheader-username-headers=x-remote-user
# The gates that are on, by the minor from which they are.
gates:
  "30": >-
    APIResponseCompression APIServerIdentity APIServerTracing AnyVolumeDataSource AppArmor AppArmorFields
    CPUManagerPolicyBetaOptions CPUManagerPolicyOptions CRDValidationRatcheting ComponentSLIs ContainerCheckpoint
    ContextualLogging CronJobsScheduledAnnotation DevicePluginCDIDevices DisableCloudProviders
    DisableKubeletCloudCredentialProviders ElasticIndexedJob GracefulNodeShutdown GracefulNodeShutdownBasedOnPodPriority
    ImageMaximumGCAge JobBackoffLimitPerIndex JobPodFailurePolicy JobPodReplacementPolicy
    KubeProxyDrainingTerminatingNodes KubeletTracing LoadBalancerIPMode LogarithmicScaleDown LoggingBetaOptions
    MatchLabelKeysInPodTopologySpread MemoryManager NodeInclusionPolicyInPodTopologySpread NodeSwap OpenAPIEnums
    PDBUnhealthyPodEvictionPolicy PersistentVolumeLastPhaseTransitionTime PodDeletionCost PodDisruptionConditions
    PodIndexLabel PodLifecycleSleepAction PodReadyToStartContainersCondition RotateKubeletServerCertificate
    SELinuxMountReadWriteOncePod SeparateCacheWatchRPC SeparateTaintEvictionController ServiceAccountTokenJTI
    ServiceAccountTokenNodeBindingValidation ServiceAccountTokenPodNodeInfo SidecarContainers SizeMemoryBackedVolumes
    StatefulSetAutoDeletePVC StatefulSetStartOrdinal StorageNamespaceIndex StorageVersionHash
    StructuredAuthenticationConfiguration StructuredAuthorizationConfiguration TopologyAwareHints
    TopologyManagerPolicyBetaOptions TopologyManagerPolicyOptions TranslateStreamCloseWebsocketRequests
    UnauthenticatedHTTP2DOSMitigation WinOverlay WindowsHostNetwork
  "31": >-
    CSIMigrationPortworx ConsistentListFromCache CustomResourceFieldSelectors HonorPVReclaimPolicy JobSuccessPolicy
    KubeletCgroupDriverFromCRI KubeletSeparateDiskGC MatchLabelKeysInPodAffinity NFTablesProxyMode PortForwardWebsockets
    RecursiveReadOnlyMounts ReloadKubeletServerCertificateFile ResilientWatchCacheInitialization RetryGenerateName
    ServiceAccountTokenNodeBinding ServiceTrafficDistribution
  "32": >-
    AnonymousAuthConfigurableEndpoints AuthorizeNodeWithSelectors AuthorizeWithSelectors BtreeWatchCache JobManagedBy
    RecoverVolumeExpansionFailure RelaxedEnvironmentVariableValidation SchedulerQueueingHints SystemdWatchdog
  "33": >-
    AllowParsingUserUIDFromCertAuth DRAResourceClaimDeviceStatus DeclarativeValidation DisableCPUQuotaWithExclusiveCPUs
    InOrderInformers InPlacePodVerticalScaling KubeletFineGrainedAuthz OrderedNamespaceDeletion
    PodLifecycleSleepActionAllowZero ProcMountType RelaxedDNSSearchValidation RemoteRequestHeaderUID SELinuxChangePolicy
    SchedulerAsyncPreemption SchedulerPopFromBackoffQ ServiceAccountNodeAudienceRestriction
    StreamingCollectionEncodingToJSON StreamingCollectionEncodingToProtobuf SupplementalGroupsPolicy
    UserNamespacesSupport WinDSR
  "34": >-
    DRAAdminAccess DRAPrioritizedList DRASchedulerFilterTimeout DetectCacheInconsistency
    ExternalServiceAccountTokenSigner KubeletPSI KubeletPodResourcesDynamicResources KubeletPodResourcesGet
    KubeletServiceAccountTokenForCredentialProviders ListFromCacheSnapshot
    MatchLabelKeysInPodTopologySpreadSelectorMerge PodLevelResources PodObservedGenerationTracking
    PreferSameTrafficDistribution PreventStaticPodAPIReferences SizeBasedListCostEstimate
    StatefulSetSemanticRevisionComparison StructuredAuthenticationConfigurationEgressSelector
    TokenRequestServiceAccountUIDValidation WatchList WindowsGracefulNodeShutdown
# The admission plugins that are on in each minor.
plugins: >-
  CertificateApproval CertificateSigning CertificateSubjectRestriction ClusterTrustBundleAttest DefaultIngressClass
  DefaultStorageClass DefaultTolerationSeconds LimitRanger MutatingAdmissionWebhook NamespaceLifecycle
  PersistentVolumeClaimResize PodSecurity Priority ResourceQuota RuntimeClass ServiceAccount
  StorageObjectInUseProtection TaintNodesByCondition ValidatingAdmissionPolicy ValidatingAdmissionWebhook
