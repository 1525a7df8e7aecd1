import { ADD_ON, all, OTHER_NETWORK, OTHER_RUNTIME, OWN_LAYOUT } from '../common.js';
import type { Shipped } from '../tool.js';
import { RANGES } from './network.js';

/** A default that is a template, which starts with a reference to this variable. */
const below = (variable: string, rest: string): RegExp => new RegExp(`^\\{\\{ *${variable} *\\}\\}${rest}$`);
const serviceAddress = (index: number): RegExp => new RegExp(`^\\{\\{ *kube_service_.*ipaddr\\(${index}\\)`);

/** The defaults of what Kubespray's sample inventory sets, now or in past releases, and of what templates refer to. */
export const SHIPPED: Shipped = {
  ...RANGES,
  ...all(
    false,
    `allow_unsupported_distribution_setup argocd_enabled auto_renew_certificates cephfs_provisioner_enabled
    cert_manager_enabled cilium_l2announcements dashboard_enabled deploy_netchecker docker_container_storage_setup
    docker_dns_servers_strict docker_iptables_enabled download_localhost download_run_once
    dynamic_kubelet_configuration efk_enabled enable_coredns_k8s_endpoint_pod_names enable_coredns_k8s_external
    enable_nodelocaldns_secondary etcd_events_cluster_enabled gateway_api_enabled helm_enabled ignore_assert_errors
    ingress_alb_enabled ingress_nginx_enabled ingress_nginx_host_network kata_containers_enabled krew_enabled
    kube_ovn_default_logical_gateway kube_ovn_dpdk_enabled kube_ovn_enable_ssl kube_ovn_hw_offload kube_ovn_ic_enable
    kube_ovn_traffic_mirror kube_reserved kube_token_auth kube_vip_enabled kube_webhook_token_auth
    kube_webhook_token_auth_url_skip_tls_verify kubeconfig_localhost kubectl_localhost
    kubelet_rotate_server_certificates local_path_provisioner_enabled local_volume_provisioner_enabled metallb_enabled
    metrics_server_enabled no_proxy_exclude_workers node_feature_discovery_enabled nodelocaldns_bind_metrics_host_ip
    ntp_enabled ntp_manage_config persistent_volumes_enabled podsecuritypolicy_enabled rbd_provisioner_enabled
    registry_enabled remove_anonymous_access system_reserved system_upgrade typha_enabled unsafe_show_logs
    volume_cross_zone_attachment`,
  ),
  ...all(
    true,
    `enable_nat_default_gateway ipv4_stack kube_api_anonymous_auth kube_ovn_default_gateway_check
    kube_ovn_enable_external_vpc kube_ovn_enable_lb kube_ovn_enable_np kube_ovn_encap_checksum kube_ovn_ic_autoroute
    kubelet_authentication_token_webhook kubelet_authorization_mode_webhook loadbalancer_apiserver_localhost
    upgrade_node_fail_if_drain_fails upgrade_node_uncordon_after_drain_failure`,
  ),
  ...all('geneve', 'kube_ovn_network_type kube_ovn_tunnel_type'),
  ...all('host', 'helm_deployment_type kubelet_deployment_type'),
  ...all(/^(::|0\.0\.0\.0)$/, 'kube_apiserver_bind_address kubelet_bind_address'),
  audit_log_hostpath: '/var/log/kubernetes/audit',
  bin_dir: '/usr/local/bin',
  calico_cni_name: 'k8s-pod-network',
  calico_datastore: 'kdd',
  calico_pool_blocksize: 26,
  calico_pool_name: 'default-pool',
  cluster_name: 'cluster.local',
  containerd_default_runtime: 'runc',
  containerd_snapshotter: 'overlayfs',
  containerd_static_binary: false,
  containerd_storage_dir: '/var/lib/containerd',
  coredns_k8s_external_zone: 'k8s_external.local',
  credentials_dir: below('inventory_dir', '/credentials'),
  default_kubelet_config_dir: below('kube_config_dir', '/dynamic_kubelet_dir'),
  docker_bin_dir: '/usr/bin',
  docker_daemon_graph: '/var/lib/docker',
  docker_log_opts: '--log-opt max-size=50m --log-opt max-file=5',
  docker_rpm_keepcache: 1,
  dynamic_kubelet_configuration_dir: /default\(default_kubelet_config_dir\)/,
  etcd_data_dir: '/var/lib/etcd',
  etcd_max_request_bytes: 1572864,
  etcd_quota_backend_bytes: 2147483648,
  event_ttl_duration: '1h0m0s',
  ingress_publish_status_address: '',
  k8s_image_pull_policy: 'IfNotPresent',
  krew_root_dir: '/usr/local/krew',
  kube_apiserver_insecure_port: 0,
  kube_apiserver_ip: serviceAddress(1),
  kube_apiserver_port: 6443,
  kube_cert_dir: below('kube_config_dir', '/ssl'),
  kube_cert_group: 'kube-cert',
  kube_config_dir: '/etc/kubernetes',
  kube_encryption_resources: ['secrets'],
  kube_log_level: 2,
  kube_manifest_dir: below('kube_config_dir', '/manifests'),
  kube_network_plugin: 'calico',
  kube_ovn_default_vlan_id: 100,
  kube_ovn_external_address: '8.8.8.8',
  kube_ovn_external_address_ipv6: '2400:3200::1',
  kube_ovn_external_dns: 'alauda.cn',
  kube_ovn_ic_dbhost: '127.0.0.1',
  kube_ovn_ic_zone: 'kubernetes',
  kube_ovn_node_switch_cidr: '100.64.0.0/16',
  kube_ovn_node_switch_cidr_ipv6: 'fd00:100:64::/64',
  kube_ovn_pod_nic_type: 'veth_pair',
  kube_ovn_vlan_name: 'product',
  kube_owner: 'kube',
  kube_proxy_nodeport_addresses: /^(false|\[\])$|if kube_proxy_nodeport_addresses_cidr is defined/i,
  kube_script_dir: below('bin_dir', '/kubernetes-scripts'),
  kube_token_dir: below('kube_config_dir', '/tokens'),
  kube_users_dir: below('kube_config_dir', '/users'),
  kube_version: '1.36.4',
  kubeadm_certificate_key: /^\{\{ *lookup\('password'/,
  kubeadm_patches: /^\[\]$|^\{"enabled":false/,
  kubeadm_patches_dir: below('kube_config_dir', '/patches'),
  kubelet_cpu_manager_policy: 'none',
  kubelet_max_pods: 110,
  loadbalancer_apiserver_healthcheck_port: 8081,
  loadbalancer_apiserver_port: 6443,
  loadbalancer_apiserver_type: 'nginx',
  local_release_dir: '/tmp/releases',
  macvlan_interface: 'eth1',
  metallb_namespace: 'metallb-system',
  metallb_speaker_enabled: below('metallb_enabled', ''),
  ndots: 2,
  nodelocaldns_health_port: 9254,
  nodelocaldns_ip: '169.254.25.10',
  nodelocaldns_second_health_port: 9256,
  nodelocaldns_secondary_skew_seconds: 5,
  ntp_servers: [0, 1, 2, 3].map((index) => `${index}.pool.ntp.org iburst`),
  resolvconf_mode: 'host_resolvconf',
  retry_stagger: 5,
  skydns_server: serviceAddress(3),
  skydns_server_secondary: serviceAddress(4),
};

export const REASONS: [RegExp, string][] = [
  [/^(docker|crio|cri_dockerd|kata|gvisor|crun|youki)_/, OTHER_RUNTIME],
  [/^(cilium|flannel|weave|kube_ovn|kube_router|macvlan|canal|contiv|custom_cni|multus)_/, OTHER_NETWORK],
  [/^calico_(rr|group)_id$/, 'Every node peers with every route reflector; there is no peering by rack.'],
  [/^kube_pod_security_/, 'There is no setting for the defaults of Pod Security yet.'],
  [/^calico_datastore$/, 'Calico keeps its state in Kubernetes.'],
  [/^typha_secure$/, 'Typha always uses mutual TLS.'],
  [/^kube_vip_/, 'kube-vip is not installed; each node reaches the API through its own proxy.'],
  [/^loadbalancer_apiserver_/, 'Each node has its own HAProxy on 127.0.0.1:7443, unless there is a load balancer.'],
  [/nodelocaldns/, 'There is no node-local DNS cache.'],
  [
    /^(helm|krew|registry|metrics_server|local_(path|volume)|cert_manager|metallb|argocd|gateway_api|ingress|dashboard|node_feature|prometheus|efk)_|_(provisioner|csi)_/,
    ADD_ON,
  ],
  [/^kube(config|ctl)_localhost$/, '`kubewright kubeconfig` prints an admin kubeconfig.'],
  [/^download_|^local_release_dir$/, 'Files are downloaded once, on this machine, and sent to the hosts.'],
  [/_download_url$/, 'Kubewright does not download this file.'],
  [/^(ntp|chrony)_/, 'Time is not configured; preflight checks that the clocks agree.'],
  [/^auto_renew_certificates/, 'No timer is installed; apply renews the certificates that are due.'],
  [/^(kube|system)_reserved/, 'Resources are reserved, but without cgroups of their own.'],
  [/^etcd_member_name$/, 'An etcd member is named after its host.'],
  [/^override_system_hostname$/, "The host name is left alone; the node gets the inventory's name."],
  [/^ignore_assert_errors$/, 'Checks are waived one by one, with preflight.waive.'],
  [/^(flush_iptables|reset_restart_network)$/, "A reset removes only Kubernetes' rules and restarts no network."],
  [/^(drain|upgrade_node)_/, 'Draining follows the settings under upgrade.drain.'],
  [/_(cpu|memory)_(limit|requests)$/, "The control plane has kubeadm's resource requests."],
  [/_dir$/, OWN_LAYOUT],
];
