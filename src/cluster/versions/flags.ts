import type { History } from './history.js';

export const API_SERVER_FLAGS: History = {
  completeUntil: 34,
  changes: {
    31: {
      added: `
        admission-control admission-control-config-file advertise-address aggregator-reject-forwarding-redirect
        allow-metric-labels allow-metric-labels-manifest allow-privileged anonymous-auth api-audiences
        apiserver-count audit-log-batch-buffer-size audit-log-batch-max-size audit-log-batch-max-wait
        audit-log-batch-throttle-burst audit-log-batch-throttle-enable audit-log-batch-throttle-qps
        audit-log-compress audit-log-format audit-log-maxage audit-log-maxbackup audit-log-maxsize
        audit-log-mode audit-log-path audit-log-truncate-enabled audit-log-truncate-max-batch-size
        audit-log-truncate-max-event-size audit-log-version audit-policy-file audit-webhook-batch-buffer-size
        audit-webhook-batch-initial-backoff audit-webhook-batch-max-size audit-webhook-batch-max-wait
        audit-webhook-batch-throttle-burst audit-webhook-batch-throttle-enable audit-webhook-batch-throttle-qps
        audit-webhook-config-file audit-webhook-initial-backoff audit-webhook-mode
        audit-webhook-truncate-enabled audit-webhook-truncate-max-batch-size
        audit-webhook-truncate-max-event-size audit-webhook-version authentication-config
        authentication-token-webhook-cache-ttl authentication-token-webhook-config-file
        authentication-token-webhook-version authorization-config authorization-mode authorization-policy-file
        authorization-webhook-cache-authorized-ttl authorization-webhook-cache-unauthorized-ttl
        authorization-webhook-config-file authorization-webhook-version bind-address cert-dir client-ca-file
        cloud-config cloud-provider contention-profiling cors-allowed-origins debug-socket-path
        default-not-ready-toleration-seconds default-unreachable-toleration-seconds default-watch-cache-size
        delete-collection-workers disable-admission-plugins disable-http2-serving disabled-metrics
        egress-selector-config-file emulated-version enable-admission-plugins enable-aggregator-routing
        enable-bootstrap-token-auth enable-garbage-collector enable-logs-handler enable-priority-and-fairness
        encryption-provider-config encryption-provider-config-automatic-reload endpoint-reconciler-type
        etcd-cafile etcd-certfile etcd-compaction-interval etcd-count-metric-poll-period
        etcd-db-metric-poll-interval etcd-healthcheck-timeout etcd-keyfile etcd-prefix etcd-readycheck-timeout
        etcd-servers etcd-servers-overrides event-ttl external-hostname feature-gates goaway-chance help
        http2-max-streams-per-connection kubelet-certificate-authority kubelet-client-certificate
        kubelet-client-key kubelet-port kubelet-preferred-address-types kubelet-read-only-port kubelet-timeout
        kubernetes-service-node-port lease-reuse-duration-seconds livez-grace-period log-flush-frequency
        log-json-info-buffer-size log-json-split-stream log-text-info-buffer-size log-text-split-stream
        logging-format max-connection-bytes-per-sec max-mutating-requests-inflight max-requests-inflight
        min-request-timeout oidc-ca-file oidc-client-id oidc-groups-claim oidc-groups-prefix oidc-issuer-url
        oidc-required-claim oidc-signing-algs oidc-username-claim oidc-username-prefix peer-advertise-ip
        peer-advertise-port peer-ca-file permit-address-sharing permit-port-sharing profiling
        proxy-client-cert-file proxy-client-key-file request-timeout requestheader-allowed-names
        requestheader-client-ca-file requestheader-extra-headers-prefix requestheader-group-headers
        requestheader-username-headers runtime-config secure-port service-account-extend-token-expiration
        service-account-issuer service-account-jwks-uri service-account-key-file service-account-lookup
        service-account-max-token-expiration service-account-signing-key-file service-cluster-ip-range
        service-node-port-range show-hidden-metrics-for-version shutdown-delay-duration
        shutdown-send-retry-after shutdown-watch-termination-grace-period storage-backend
        storage-initialization-timeout storage-media-type strict-transport-security-directives tls-cert-file
        tls-cipher-suites tls-min-version tls-private-key-file tls-sni-cert-key token-auth-file
        tracing-config-file v version vmodule watch-cache watch-cache-sizes`,
      removed: `
        add-dir-header address alsologtostderr basic-auth-file enable-swagger-ui
        experimental-encryption-provider-config insecure-bind-address insecure-port kubelet-https
        log-backtrace-at log-dir log-file log-file-max-size logtostderr master-service-namespace one-output port
        service-account-api-audiences skip-headers skip-log-headers stderrthreshold target-ram-mb`,
    },
    32: {
      added: 'requestheader-uid-headers service-account-signing-endpoint',
    },
    33: {
      added: 'emulation-forward-compatible runtime-config-emulation-forward-compatible',
      removed: 'cloud-config cloud-provider',
    },
    34: {
      added: `
        coordinated-leadership-lease-duration coordinated-leadership-renew-deadline
        coordinated-leadership-retry-period`,
    },
  },
};

export const CONTROLLER_MANAGER_FLAGS: History = {
  completeUntil: 34,
  changes: {
    31: {
      added: `
        allocate-node-cidrs allow-metric-labels allow-metric-labels-manifest allow-untagged-cloud
        attach-detach-reconcile-sync-period authentication-kubeconfig authentication-skip-lookup
        authentication-token-webhook-cache-ttl authentication-tolerate-lookup-failure
        authorization-always-allow-paths authorization-kubeconfig authorization-webhook-cache-authorized-ttl
        authorization-webhook-cache-unauthorized-ttl bind-address cert-dir cidr-allocator-type client-ca-file
        cloud-config cloud-provider cluster-cidr cluster-name cluster-signing-cert-file cluster-signing-duration
        cluster-signing-key-file cluster-signing-kube-apiserver-client-cert-file
        cluster-signing-kube-apiserver-client-key-file cluster-signing-kubelet-client-cert-file
        cluster-signing-kubelet-client-key-file cluster-signing-kubelet-serving-cert-file
        cluster-signing-kubelet-serving-key-file cluster-signing-legacy-unknown-cert-file
        cluster-signing-legacy-unknown-key-file concurrent-cron-job-syncs concurrent-deployment-syncs
        concurrent-endpoint-syncs concurrent-ephemeralvolume-syncs concurrent-gc-syncs
        concurrent-horizontal-pod-autoscaler-syncs concurrent-job-syncs concurrent-namespace-syncs
        concurrent-rc-syncs concurrent-replicaset-syncs concurrent-resource-quota-syncs
        concurrent-service-endpoint-syncs concurrent-service-syncs concurrent-serviceaccount-token-syncs
        concurrent-statefulset-syncs concurrent-ttl-after-finished-syncs
        concurrent-validating-admission-policy-status-syncs configure-cloud-routes contention-profiling
        controller-start-interval controllers disable-attach-detach-reconcile-sync
        disable-force-detach-on-timeout disable-http2-serving disabled-metrics emulated-version
        enable-dynamic-provisioning enable-garbage-collector enable-hostpath-provisioner enable-leader-migration
        endpoint-updates-batch-period endpointslice-updates-batch-period external-cloud-volume-plugin
        feature-gates flex-volume-plugin-dir help horizontal-pod-autoscaler-cpu-initialization-period
        horizontal-pod-autoscaler-downscale-stabilization horizontal-pod-autoscaler-initial-readiness-delay
        horizontal-pod-autoscaler-sync-period horizontal-pod-autoscaler-tolerance
        http2-max-streams-per-connection kube-api-burst kube-api-content-type kube-api-qps kubeconfig
        large-cluster-size-threshold leader-elect leader-elect-lease-duration leader-elect-renew-deadline
        leader-elect-resource-lock leader-elect-resource-name leader-elect-resource-namespace
        leader-elect-retry-period leader-migration-config legacy-service-account-token-clean-up-period
        log-flush-frequency log-json-info-buffer-size log-json-split-stream log-text-info-buffer-size
        log-text-split-stream logging-format master max-endpoints-per-slice min-resync-period
        mirroring-concurrent-service-endpoint-syncs mirroring-endpointslice-updates-batch-period
        mirroring-max-endpoints-per-subset namespace-sync-period node-cidr-mask-size node-cidr-mask-size-ipv4
        node-cidr-mask-size-ipv6 node-eviction-rate node-monitor-grace-period node-monitor-period
        node-startup-grace-period node-sync-period permit-address-sharing permit-port-sharing profiling
        pv-recycler-increment-timeout-nfs pv-recycler-minimum-timeout-hostpath pv-recycler-minimum-timeout-nfs
        pv-recycler-pod-template-filepath-hostpath pv-recycler-pod-template-filepath-nfs
        pv-recycler-timeout-increment-hostpath pvclaimbinder-sync-period requestheader-allowed-names
        requestheader-client-ca-file requestheader-extra-headers-prefix requestheader-group-headers
        requestheader-username-headers resource-quota-sync-period root-ca-file route-reconciliation-period
        secondary-node-eviction-rate secure-port service-account-private-key-file service-cluster-ip-range
        show-hidden-metrics-for-version terminated-pod-gc-threshold tls-cert-file tls-cipher-suites
        tls-min-version tls-private-key-file tls-sni-cert-key unhealthy-zone-threshold
        use-service-account-credentials v version vmodule`,
      removed: `
        add-dir-header address alsologtostderr deleting-pods-burst deleting-pods-qps enable-taint-manager
        experimental-cluster-signing-duration horizontal-pod-autoscaler-use-rest-clients log-backtrace-at
        log-dir log-file log-file-max-size logtostderr one-output pod-eviction-timeout port register-retry-count
        skip-headers skip-log-headers stderrthreshold volume-host-allow-local-loopback volume-host-cidr-denylist`,
    },
    32: {
      added: 'concurrent-daemonset-syncs requestheader-uid-headers',
    },
  },
};

export const SCHEDULER_FLAGS: History = {
  completeUntil: 34,
  changes: {
    31: {
      added: `
        allow-metric-labels allow-metric-labels-manifest authentication-kubeconfig authentication-skip-lookup
        authentication-token-webhook-cache-ttl authentication-tolerate-lookup-failure
        authorization-always-allow-paths authorization-kubeconfig authorization-webhook-cache-authorized-ttl
        authorization-webhook-cache-unauthorized-ttl bind-address cert-dir client-ca-file config
        contention-profiling disable-http2-serving disabled-metrics emulated-version feature-gates help
        http2-max-streams-per-connection kube-api-burst kube-api-content-type kube-api-qps kubeconfig
        leader-elect leader-elect-lease-duration leader-elect-renew-deadline leader-elect-resource-lock
        leader-elect-resource-name leader-elect-resource-namespace leader-elect-retry-period log-flush-frequency
        log-json-info-buffer-size log-json-split-stream log-text-info-buffer-size log-text-split-stream
        logging-format master permit-address-sharing permit-port-sharing pod-max-in-unschedulable-pods-duration
        profiling requestheader-allowed-names requestheader-client-ca-file requestheader-extra-headers-prefix
        requestheader-group-headers requestheader-username-headers secure-port show-hidden-metrics-for-version
        tls-cert-file tls-cipher-suites tls-min-version tls-private-key-file tls-sni-cert-key v version vmodule
        write-config-to`,
      removed: `
        add-dir-header address algorithm-provider alsologtostderr lock-object-name lock-object-namespace
        log-backtrace-at log-dir log-file log-file-max-size logtostderr one-output policy-config-file
        policy-configmap policy-configmap-namespace port scheduler-name skip-headers skip-log-headers
        stderrthreshold`,
    },
    32: {
      added: 'requestheader-uid-headers',
    },
  },
};

export const KUBELET_FLAGS: History = {
  completeUntil: 34,
  changes: {
    31: {
      added: `
        address allowed-unsafe-sysctls anonymous-auth application-metrics-count-limit
        authentication-token-webhook authentication-token-webhook-cache-ttl authorization-mode
        authorization-webhook-cache-authorized-ttl authorization-webhook-cache-unauthorized-ttl boot-id-file
        bootstrap-kubeconfig cert-dir cgroup-driver cgroup-root cgroups-per-qos client-ca-file cloud-config
        cloud-provider cluster-dns cluster-domain config config-dir container-hints container-log-max-files
        container-log-max-size container-runtime-endpoint containerd containerd-namespace contention-profiling
        cpu-cfs-quota cpu-cfs-quota-period cpu-manager-policy cpu-manager-policy-options
        cpu-manager-reconcile-period enable-controller-attach-detach enable-debugging-handlers
        enable-load-reader enable-server enforce-node-allocatable event-burst event-qps event-storage-age-limit
        event-storage-event-limit eviction-hard eviction-max-pod-grace-period eviction-minimum-reclaim
        eviction-pressure-transition-period eviction-soft eviction-soft-grace-period exit-on-lock-contention
        experimental-allocatable-ignore-eviction experimental-mounter-path fail-cgroupv1 fail-swap-on
        feature-gates file-check-frequency global-housekeeping-interval hairpin-mode healthz-bind-address
        healthz-port help hostname-override housekeeping-interval http-check-frequency
        image-credential-provider-bin-dir image-credential-provider-config image-gc-high-threshold
        image-gc-low-threshold image-service-endpoint kernel-memcg-notification kube-api-burst
        kube-api-content-type kube-api-qps kube-reserved kube-reserved-cgroup kubeconfig kubelet-cgroups
        local-storage-capacity-isolation lock-file log-cadvisor-usage log-flush-frequency
        log-json-info-buffer-size log-json-split-stream log-text-info-buffer-size log-text-split-stream
        logging-format machine-id-file make-iptables-util-chains manifest-url manifest-url-header max-open-files
        max-pods maximum-dead-containers maximum-dead-containers-per-container memory-manager-policy
        minimum-container-ttl-duration minimum-image-ttl-duration node-ip node-labels node-status-max-images
        node-status-update-frequency oom-score-adj pod-cidr pod-infra-container-image pod-manifest-path
        pod-max-pids pods-per-core port protect-kernel-defaults provider-id qos-reserved read-only-port
        register-node register-schedulable register-with-taints registry-burst registry-qps reserved-cpus
        reserved-memory resolv-conf root-dir rotate-certificates rotate-server-certificates runonce
        runtime-cgroups runtime-request-timeout seccomp-default serialize-image-pulls
        storage-driver-buffer-duration storage-driver-db storage-driver-host storage-driver-password
        storage-driver-secure storage-driver-table storage-driver-user streaming-connection-idle-timeout
        sync-frequency system-cgroups system-reserved system-reserved-cgroup tls-cert-file tls-cipher-suites
        tls-min-version tls-private-key-file topology-manager-policy topology-manager-policy-options
        topology-manager-scope v version vmodule volume-plugin-dir volume-stats-agg-period`,
      removed: `
        add-dir-header allow-privileged alsologtostderr azure-container-registry-config cadvisor-port
        cni-bin-dir cni-cache-dir cni-conf-dir container-runtime docker-endpoint dynamic-config-dir
        experimental-kernel-memcg-notification image-pull-progress-deadline iptables-drop-bit
        iptables-masquerade-bit keep-terminated-pod-volumes log-backtrace-at log-dir log-file log-file-max-size
        logtostderr master-service-namespace network-plugin network-plugin-mtu non-masquerade-cidr one-output
        seccomp-profile-root skip-headers skip-log-headers stderrthreshold`,
    },
    34: {
      removed: 'cloud-config register-schedulable',
    },
    35: {
      removed: 'pod-infra-container-image',
    },
    37: {
      removed: `
        application-metrics-count-limit boot-id-file container-hints containerd containerd-namespace
        enable-load-reader event-storage-age-limit event-storage-event-limit global-housekeeping-interval
        log-cadvisor-usage machine-id-file storage-driver-buffer-duration storage-driver-db storage-driver-host
        storage-driver-password storage-driver-secure storage-driver-table storage-driver-user`,
    },
  },
};
