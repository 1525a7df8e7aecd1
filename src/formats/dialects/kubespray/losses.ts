import { NO_DATA_DIR } from '../common.js';

const OWN_FILE = 'Put the file on the control planes, and name it in kubernetes.apiServer.args and volumes.';

export const WEIGHTY: [RegExp, string][] = [
  [
    /^kube_(pod_security_use_default|resource_quota_limited_resources|apiserver_admission_(control_config_file|event_rate_limits|plugins_podnodeselector_default_node_selector))$/,
    `There is no setting for the configuration of admission plugins yet. ${OWN_FILE}`,
  ],
  [
    /^(kube_(webhook_(token_auth|authorization)|token_auth|basic_auth|oidc_ca_cert|apiserver_(tracing|use_auth\w+_config_file))|kubernetes_audit_webhook)$/,
    `It needs a file that Kubewright does not write. ${OWN_FILE}`,
  ],
  [/^podsecuritypolicy_enabled$/, 'Kubernetes no longer has PodSecurityPolicy.'],
  [/^remove_anonymous_access$/, 'Nodes join by reading cluster-info, which stays open to anonymous requests.'],
  [/^kubelet_rotate_server_certificates$/, "Nothing approves the kubelets' serving certificates yet."],
  [/^kubelet_systemd_hardening$/, "The kubelet's unit does not filter addresses."],
  [/^(kube_apiserver|kubelet)_bind_address$/, 'The API server and the kubelet listen on all addresses.'],
  [/^kube_external_ca_mode$/, 'Kubewright makes its own certificate authority.'],
  [/^kube_encryption_resources$/, 'Only Secrets are encrypted.'],
  [/^audit_log_hostpath$/, 'Audit logs are kept in /var/log/kubernetes/audit.'],
  [/^auto_renew_certificates$/, 'No timer is installed; apply renews the certificates that are due.'],
  [/^kubeadm_(patches|feature_gates)$/, "Kubewright writes kubeadm's configuration and patches itself."],
  [/^(etcd_data|containerd_storage)_dir$/, NO_DATA_DIR],
  [/^etcd_(extra_vars|quota_backend_bytes|max_request_bytes)$/, "There is no setting for etcd's flags yet."],
  [/^etcd_events_cluster_enabled$/, 'Events are kept in the one etcd.'],
  [/^(kata_containers|gvisor|crun|youki)_enabled$/, 'The only runtime that is installed is runc.'],
  [
    /^containerd_(additional_runtimes|default_runtime|snapshotter|extra_(runtime_)?args|enable_selinux)$/,
    'Set its equal in containerd.config.',
  ],
  [
    /^containerd_registries_mirrors\.mirrors\.(ca|client|header)$/,
    'A mirror takes only a caFile and a login, under artifacts.registries.',
  ],
  [/^https_proxy_cert_file$/, "Add the certificate to the hosts' trust store, and here to NODE_EXTRA_CA_CERTS."],
  [
    /^((coredns|nodelocaldns)_external_zones|coredns_(rewrite_block|additional_configs)|dns_etchosts)$/,
    'Write it into network.dns.corefile.',
  ],
  [/^peers\.(password|filters|sourceaddress)$/, 'A peer has only an address, an AS number and hosts.'],
  [
    /^kubelet_cpu_manager_policy(_options)?$/,
    'Set its equal in kubelet_config_extra_args; a change needs each node drained.',
  ],
  [
    /^kube_proxy_nodeport_addresses$/,
    'Node ports would open on all addresses. Set kube_proxy_nodeport_addresses_cidr.',
  ],
  [/^(kube|system)_reserved$/, 'Resources are reserved, but without cgroups of their own.'],
];

/** What Kubespray does unasked and Kubewright does not, by the variable that decides it. */
export const UNSTATED: [string, string][] = [
  ...['kube_cpu', 'kube_memory', 'system_cpu', 'system_memory'].map((name): [string, string] => [
    `${name}_reserved`,
    'Kubespray reserves 100m and 256Mi for Kubernetes, and 500m and 512Mi for the system. Set these to do the same.',
  ]),
  ['kubelet_protect_kernel_defaults', "Kubespray turns on the kubelet's protectKernelDefaults. Set it to do the same."],
  ['kubelet_shutdown_grace_period', 'Kubespray gives pods 60s when a node shuts down. Set it to do the same.'],
  ['enable_dns_autoscaler', 'Kubespray scales CoreDNS with the cluster. Here it has a fixed number of replicas.'],
];

export const LAYOUT = {
  paths: [
    '/etc/ssl/etcd',
    '/usr/local/bin/kubernetes-scripts',
    ...[
      'ssl',
      'tokens',
      'users',
      'audit-policy',
      'admission-controls',
      'admission-controls.yaml',
      'tracing',
      'kubescheduler-config.yaml',
    ].map((name) => `/etc/kubernetes/${name}`),
  ],
  variables: [
    'kube_config_dir',
    'kube_cert_dir',
    'kube_token_dir',
    'etcd_cert_dir',
    'etcd_data_dir',
    'containerd_storage_dir',
  ],
};
