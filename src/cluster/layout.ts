// Where things are on a host. The scripts in assets/host spell the same paths out.

export const RECORDS = '/var/lib/kubewright';
export const STORE = '/opt/kubewright';
export const CONFIG = '/etc/kubewright';
export const PKI = '/etc/kubernetes/pki';
export const ADMIN_KUBECONFIG = '/etc/kubernetes/admin.conf';
export const KUBELET_CONFIG = '/var/lib/kubelet/config.yaml';
export const CONTROL_PLANE_RECORD = `${RECORDS}/control-plane.json`;
export const KUBELET_PKI = '/var/lib/kubelet/pki';
export const RESTORE_RECORD = `${RECORDS}/restore.json`;
/** Says from which restore or recovery the host's etcd data descends. */
export const ETCD_GENERATION = `${RECORDS}/etcd-generation`;
export const KUBEADM_CONFIG = `${CONFIG}/kubeadm.yaml`;
export const KUBEADM_PATCHES = `${CONFIG}/patches`;
export const API_SERVER_FILES = `${CONFIG}/apiserver`;
export const ENCRYPTION_CONFIG = `${API_SERVER_FILES}/encryption.json`;
/** A dedicated etcd member's certificates, with its CA. */
export const ETCD_PKI = `${CONFIG}/etcd`;
/** What an API server shows to a dedicated or external etcd. */
export const ETCD_CLIENT_PKI = `${CONFIG}/etcd-client`;
export const DEFAULT_BACKUP_DIRECTORY = '/var/backups/kubewright';
export const CRI_SOCKET = 'unix:///run/containerd/containerd.sock';

export const API_PORT = 6443;
export const PROXY_PORT = 7443;
export const ETCD_CLIENT_PORT = 2379;
export const ETCD_PEER_PORT = 2380;

export const STATIC_PODS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] as const;
export type StaticPod = (typeof STATIC_PODS)[number];

export const STATIC_POD_PORTS: Record<StaticPod, number> = {
  etcd: ETCD_CLIENT_PORT,
  'kube-apiserver': API_PORT,
  'kube-controller-manager': 10257,
  'kube-scheduler': 10259,
};

/** What Kubewright writes on objects in the cluster. */
export const ANNOTATIONS = {
  /** A digest of the settings that the object was made from. */
  inputs: 'kubewright.io/inputs',
  cordoned: 'kubewright.io/cordoned',
  managed: 'kubewright.io/managed',
} as const;

/** On the objects of a check, it names the run. */
export const CHECK_LABEL = 'kubewright.io/check';

export const TOKEN_DESCRIPTION = 'kubewright';
