/** The fields of the kubelet's and kube-proxy's configuration, from Kubernetes's types. */

export type Kind = 'text' | 'flag' | 'integer' | 'number' | 'duration' | 'quantity' | 'interval';

/** A key of `fields` may end in `+MINOR`, for a field that a version after the oldest brought. */
export type FieldType = Kind | { list: FieldType } | { map: FieldType } | { fields: Record<string, FieldType> };

/** Later versions may have fields that are not listed. */
export const FIELDS_COMPLETE_UNTIL = 36;

function all(type: FieldType, names: string): Record<string, FieldType> {
  return Object.fromEntries(names.split(/\s+/).map((name) => [name, type]));
}

const stream: FieldType = { fields: { splitStream: 'flag', infoBufferSize: 'quantity' } };

const common: Record<string, FieldType> = {
  ...all('text', 'apiVersion kind healthzBindAddress showHiddenMetricsForVersion'),
  oomScoreAdj: 'integer',
  featureGates: { map: 'flag' },
  logging: {
    fields: {
      format: 'text',
      flushFrequency: 'interval',
      verbosity: 'integer',
      vmodule: { list: { fields: { filePattern: 'text', verbosity: 'integer' } } },
      options: { fields: { text: stream, json: stream } },
    },
  },
};

export const KUBELET_FIELDS: FieldType = {
  fields: {
    ...common,
    ...all(
      'flag',
      `cgroupsPerQOS cpuCFSQuota enableContentionProfiling enableControllerAttachDetach enableDebugFlagsHandler
      enableDebuggingHandlers enableProfilingHandler enableServer enableSystemLogHandler enableSystemLogQuery
      failCgroupV1 failSwapOn kernelMemcgNotification localStorageCapacityIsolation makeIPTablesUtilChains
      mergeDefaultEvictionSettings+33 protectKernelDefaults registerNode rotateCertificates runOnce seccompDefault
      serializeImagePulls serverTLSBootstrap singleProcessOOMKill+32`,
    ),
    ...all(
      'text',
      `address cgroupDriver cgroupRoot clusterDomain configMapAndSecretChangeDetectionStrategy containerLogMaxSize
      containerRuntimeEndpoint contentType cpuManagerPolicy hairpinMode imagePullCredentialsVerificationPolicy+33
      imageServiceEndpoint kubeReservedCgroup kubeletCgroups memoryManagerPolicy memoryReservationPolicy+36 podCIDR
      podLogsDir providerID reservedSystemCPUs resolvConf staticPodPath staticPodURL systemCgroups systemReservedCgroup
      tlsCertFile tlsMinVersion tlsPrivateKeyFile topologyManagerPolicy topologyManagerScope volumePluginDir`,
    ),
    ...all(
      'duration',
      `containerLogMonitorInterval cpuCFSQuotaPeriod cpuManagerReconcilePeriod evictionPressureTransitionPeriod
      fileCheckFrequency httpCheckFrequency imageMaximumGCAge imageMinimumGCAge nodeStatusReportFrequency
      nodeStatusUpdateFrequency runtimeRequestTimeout shutdownGracePeriod shutdownGracePeriodCriticalPods
      streamingConnectionIdleTimeout syncFrequency volumeStatsAggPeriod`,
    ),
    ...all(
      'integer',
      `containerLogMaxFiles containerLogMaxWorkers eventBurst eventRecordQPS evictionMaxPodGracePeriod healthzPort
      imageGCHighThresholdPercent imageGCLowThresholdPercent iptablesDropBit iptablesMasqueradeBit kubeAPIBurst
      kubeAPIQPS maxOpenFiles maxParallelImagePulls maxPods nodeLeaseDurationSeconds nodeStatusMaxImages podPidsLimit
      podsPerCore port readOnlyPort registryBurst registryPullQPS`,
    ),
    ...all(
      { list: 'text' },
      'allowedUnsafeSysctls clusterDNS enforceNodeAllocatable preloadedImagesVerificationAllowlist+33 tlsCipherSuites',
    ),
    ...all(
      { map: 'text' },
      `cpuManagerPolicyOptions defaultPodSysctls+37 evictionHard evictionMinimumReclaim evictionSoft
      evictionSoftGracePeriod kubeReserved qosReserved systemReserved topologyManagerPolicyOptions`,
    ),
    authentication: {
      fields: {
        x509: { fields: { clientCAFile: 'text' } },
        webhook: { fields: { enabled: 'flag', cacheTTL: 'duration' } },
        anonymous: { fields: { enabled: 'flag' } },
      },
    },
    authorization: {
      fields: { mode: 'text', webhook: { fields: all('duration', 'cacheAuthorizedTTL cacheUnauthorizedTTL') } },
    },
    'crashLoopBackOff+32': { fields: { maxContainerRestartPeriod: 'duration' } },
    memorySwap: { fields: { swapBehavior: 'text' } },
    memoryThrottlingFactor: 'number',
    registerWithTaints: { list: { fields: all('text', 'key value effect timeAdded') } },
    reservedMemory: { list: { fields: { numaNode: 'integer', limits: { map: 'quantity' } } } },
    shutdownGracePeriodByPodPriority: { list: { fields: all('integer', 'priority shutdownGracePeriodSeconds') } },
    staticPodURLHeader: { map: { list: 'text' } },
    'tlsCurvePreferences+36': { list: 'integer' },
    tracing: { fields: { endpoint: 'text', samplingRatePerMillion: 'integer' } },
    'userNamespaces+33': { fields: { idsPerPod: 'integer' } },
  },
};

const periods = all('duration', 'minSyncPeriod syncPeriod');
const tables: Record<string, FieldType> = { ...periods, masqueradeBit: 'integer', masqueradeAll: 'flag' };

export const KUBE_PROXY_FIELDS: FieldType = {
  fields: {
    ...common,
    ...all('text', 'bindAddress clusterCIDR detectLocalMode hostnameOverride metricsBindAddress mode portRange'),
    ...all('flag', 'bindAddressHardFail enableProfiling windowsRunAsService'),
    clientConnection: {
      fields: { ...all('text', 'kubeconfig acceptContentTypes contentType'), qps: 'number', burst: 'integer' },
    },
    configSyncPeriod: 'duration',
    conntrack: {
      fields: {
        ...all('integer', 'maxPerCore min'),
        ...all('duration', 'tcpCloseWaitTimeout tcpEstablishedTimeout udpStreamTimeout udpTimeout'),
        tcpBeLiberal: 'flag',
      },
    },
    detectLocal: { fields: all('text', 'bridgeInterface interfaceNamePrefix') },
    iptables: { fields: { ...tables, localhostNodePorts: 'flag' } },
    ipvs: {
      fields: {
        ...periods,
        ...all('duration', 'tcpFinTimeout tcpTimeout udpTimeout'),
        scheduler: 'text',
        excludeCIDRs: { list: 'text' },
        strictARP: 'flag',
      },
    },
    nftables: { fields: tables },
    nodePortAddresses: { list: 'text' },
    winkernel: {
      fields: {
        ...all('text', 'networkName rootHnsEndpointName sourceVip'),
        ...all('flag', 'enableDSR forwardHealthCheckVip'),
      },
    },
  },
};
