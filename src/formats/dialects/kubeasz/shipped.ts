import { ADD_ON, all, NO_DATA_DIR, OTHER_NETWORK, OTHER_RUNTIME, OWN_LAYOUT } from '../common.js';
import type { Shipped } from '../tool.js';

/** The defaults of what kubeasz's example files set. */
export const SHIPPED: Shipped = {
  ...all(
    false,
    `OS_HARDEN CHANGE_CA DOCKER_ENABLE_REMOTE_API ENABLE_REMOTE_API DIRECT_ROUTING HARBOR_WITH_TRIVY network_check_enabled
      cilium_connectivity_check cilium_hubble_enabled cilium_hubble_ui_enabled ingress_nginx_metrics_enabled
      headlamp_install dashboard_install local_path_provisioner_install nfs_provisioner_install openebs_install
      prom_install node_problem_detector_install kubeblocks_install higress_install ingress_nginx_install argocd_install`,
  ),
  // Placeholders that `ezctl new` fills in.
  ...all(
    /^__\w+__$/,
    `flannel_ver calico_ver cilium_ver kube_ovn_ver kube_router_ver corednsVer dnsNodeCacheVer metricsVer headlampVer
      local_path_provisioner_ver nfs_provisioner_ver openebs_ver prom_chart_ver node_problem_detector_ver
      kubeblocks_ver higress_ver ingress_nginx_ver HARBOR_VER`,
  ),
  CA_EXPIRY: '876000h',
  CONTAINERD_CONFIG_DIR: '/etc/containerd',
  CONTAINERD_ROOT_DIR: '/var/lib/containerd',
  CONTAINERD_SERVICE_NAME: 'containerd.service',
  CONTAINERD_STATE_DIR: '/run/containerd',
  CONTAINERD_STORAGE_DIR: '/var/lib/containerd',
  CONTEXT_NAME: /^context-\{\{/,
  DOCKER_STORAGE_DIR: '/var/lib/docker',
  ENABLE_SETTING_HOSTNAME: true,
  ETCD_DATA_DIR: '/var/lib/etcd',
  ETCD_WAL_DIR: '',
  FIREWALL_ENABLE: true,
  FLANNEL_BACKEND: 'vxlan',
  HARBOR_DOMAIN: 'harbor.easzlab.io.local',
  HARBOR_PATH: '/var/data',
  HARBOR_REGISTRY: /^\{\{ HARBOR_DOMAIN/,
  HARBOR_SELF_SIGNED_CERT: true,
  HARBOR_TLS_PORT: 8443,
  INSTALL_SOURCE: 'online',
  KUBELET_ROOT_DIR: '/var/lib/kubelet',
  LOCAL_DNS_CACHE: '169.254.20.10',
  OVERLAY_TYPE: 'full',
  SANDBOX_IMAGE: /^easzlab\.io\.local:5000\/easzlab\/pause:/,
  base_dir: '/etc/kubeasz',
  bin_dir: '/opt/kube/bin',
  ca_dir: '/etc/kubernetes/ssl',
  calico_ver_main: /^\{\{ calico_ver/,
  cluster_dir: /^\{\{ base_dir \}\}\/clusters\//,
  higress_namespace: 'higress-system',
  ingress_nginx_namespace: 'ingress-nginx',
  k8s_nodename: '',
  local_path_provisioner_dir: '/opt/local-path-provisioner',
  local_path_storage_class: 'local-path',
  network_check_schedule: '*/5 * * * *',
  nfs_path: '/data/nfs',
  nfs_provisioner_namespace: 'kube-system',
  nfs_server: '192.168.1.10',
  nfs_storage_class: 'managed-nfs-storage',
  openebs_hostpath: '/var/openebs/local',
  openebs_hostpath_storage_class: 'openebs-hostpath',
  openebs_lvm_storage_class: 'openebs-lvmpv',
  openebs_lvm_vg: 'vg_k8s',
  openebs_namespace: 'openebs',
  prom_namespace: 'monitor',
  prom_storage_class: '',
};

export const REASONS: [RegExp, string][] = [
  [/^DOCKER_/, OTHER_RUNTIME],
  [/^(flannel|cilium|kube_ovn|kube_router)_/i, OTHER_NETWORK],
  [/_install$|^(harbor|prom|nfs|openebs|higress|ingress|local_path)_/i, ADD_ON],
  [/_?ver$|^SANDBOX_IMAGE$/i, 'Versions follow the Kubernetes version, unless set under versions.'],
  [/^NODE_NAME$/, 'An etcd member is named after its host.'],
  [/_dir$/i, OWN_LAYOUT],
];

export const WEIGHTY: [RegExp, string][] = [
  [/^(ETCD_(DATA|WAL)|KUBELET_ROOT|CONTAINERD_(ROOT|STORAGE))_DIR$/i, NO_DATA_DIR],
  [/^OS_HARDEN$/i, 'Kubewright does not harden the operating system.'],
];
