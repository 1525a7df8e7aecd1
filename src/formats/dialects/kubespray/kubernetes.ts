import { readAnsibleYaml } from '../../ansible/yaml.js';
import type { Tree } from '../../tree.js';
import { commaList, convert, copy, numeric, pairOf, recordOf } from '../common.js';
import type { Rule } from '../dialect.js';
import { flagIn, textIn, type Values } from '../values.js';

const KUBELET = 'kubernetes.kubelet.config';
const PROXY = 'kubernetes.kubeProxy.config';

const mapping = (values: Values, name: string): Tree | undefined => values.mapping(name);
const joined = (values: Values, name: string): string | undefined => commaList(values, name)?.join();
/** Leaves Kubernetes' own default, false, unsaid. */
const ifOn = (values: Values, name: string): true | undefined => values.flag(name) || undefined;

function seconds(values: Values, name: string): string | undefined {
  return values.text(name)?.replace(/^\d+$/, '$&s');
}

function featureGates(values: Values, name: string): unknown {
  return recordOf(values.texts(name).map((gate) => pairOf(gate, 'true')));
}

function kubeletFlags(values: Values, name: string): unknown {
  const flags = values.texts(name).flatMap((text) => text.trim().split(/\s+(?=--)/));
  return recordOf(flags.map((flag) => pairOf(flag.replace(/^--?([\w-]+)\s+/, '$1=').replace(/^--?/, ''), 'true')));
}

function volumes(values: Values, name: string): unknown {
  // Kubespray mounts read-only unless a volume is `writable`.
  return values.list(name)?.map((volume) => ({
    name: values.field(volume, 'name'),
    hostPath: values.field(volume, 'hostPath'),
    mountPath: values.field(volume, 'mountPath'),
    readOnly: [values.field(volume, 'readOnly'), !flagIn(values.field(volume, 'writable'))].find(
      (each) => each !== undefined,
    ),
  }));
}

function auditRules(values: Values, name: string): unknown {
  const rules = values.get(name);
  return rules?.kind === 'scalar' ? readAnsibleYaml({ file: rules.at.file, text: rules.text }, rules.at) : rules;
}

function reserved(scope: 'kube' | 'system'): Rule[] {
  return ['cpu', 'memory', 'ephemeral-storage', 'pid'].map((resource) =>
    convert(
      `${scope}_${resource.replace('-', '_')}_reserved`,
      `${KUBELET}.${scope}Reserved.${resource}`,
      (values, name) => values.text(name),
    ),
  );
}

/** A rule that holds only while a switch is on. */
function when(flag: string, rule: Rule): Rule {
  const read = rule.read ?? ((values: Values) => values.first(...rule.from));
  return {
    ...rule,
    switch: flag,
    note: `With \`${flag}\``,
    read: (values) => (values.flag(flag) ? read(values) : undefined),
  };
}

const OIDC = {
  url: 'issuer-url',
  client_id: 'client-id',
  username_claim: 'username-claim',
  username_prefix: 'username-prefix',
  groups_claim: 'groups-claim',
  groups_prefix: 'groups-prefix',
};

const API_SERVER: Rule[] = [
  convert(
    'kube_apiserver_enable_admission_plugins',
    'kubernetes.apiServer.args.enable-admission-plugins',
    (values, name) => {
      const plugins = commaList(values, name);
      // The flag replaces kubeadm's, which turns NodeRestriction on.
      return plugins && [...new Set(['NodeRestriction', ...plugins])].join();
    },
  ),
  convert('kube_apiserver_disable_admission_plugins', 'kubernetes.apiServer.args.disable-admission-plugins', joined),
  convert('kube_api_runtime_config', 'kubernetes.apiServer.args.runtime-config', joined),
  convert('kube_apiserver_feature_gates', 'kubernetes.apiServer.args.feature-gates', joined),
  ...Object.entries(OIDC).map(([name, flag]) =>
    when('kube_oidc_auth', copy(`kube_oidc_${name}`, `kubernetes.apiServer.args.oidc-${flag}`)),
  ),
  convert('kube_kubeadm_apiserver_extra_args', 'kubernetes.apiServer.args', mapping),
  convert('apiserver_extra_volumes', 'kubernetes.apiServer.volumes', volumes),
  convert('kubernetes_audit', 'kubernetes.audit.enabled', ifOn),
  when('kubernetes_audit', convert('audit_policy_custom_rules', 'kubernetes.audit.rules', auditRules)),
  when('kubernetes_audit', copy('audit_log_maxage', 'kubernetes.audit.maxAgeDays')),
  when('kubernetes_audit', copy('audit_log_maxbackups', 'kubernetes.audit.maxBackups')),
  when('kubernetes_audit', copy('audit_log_maxsize', 'kubernetes.audit.maxSizeMb')),
  when(
    'kube_encrypt_secret_data',
    convert(
      'kube_encryption_algorithm',
      'kubernetes.encryption.provider',
      (values, name) => values.get(name) ?? 'secretbox',
    ),
  ),
];

const CONTROLLERS: Rule[] = [
  copy('kube_controller_node_monitor_grace_period', 'kubernetes.controllerManager.args.node-monitor-grace-period'),
  copy('kube_controller_node_monitor_period', 'kubernetes.controllerManager.args.node-monitor-period'),
  convert('kube_controller_feature_gates', 'kubernetes.controllerManager.args.feature-gates', joined),
  convert('kube_kubeadm_controller_extra_args', 'kubernetes.controllerManager.args', mapping),
  convert('controller_manager_extra_volumes', 'kubernetes.controllerManager.volumes', volumes),
  convert('kube_scheduler_feature_gates', 'kubernetes.scheduler.args.feature-gates', joined),
  convert('kube_kubeadm_scheduler_extra_args', 'kubernetes.scheduler.args', mapping),
  convert('scheduler_extra_volumes', 'kubernetes.scheduler.volumes', volumes),
];

const NODES: Rule[] = [
  numeric('kubelet_max_pods', `${KUBELET}.maxPods`),
  numeric('kubelet_pod_pids_limit', `${KUBELET}.podPidsLimit`),
  numeric('kubelet_logfiles_max_nr', `${KUBELET}.containerLogMaxFiles`),
  copy('kubelet_logfiles_max_size', `${KUBELET}.containerLogMaxSize`),
  copy('kubelet_status_update_frequency', `${KUBELET}.nodeStatusUpdateFrequency`),
  convert('eviction_hard', `${KUBELET}.evictionHard`, mapping),
  ...reserved('kube'),
  ...reserved('system'),
  convert('kubelet_config_extra_args', KUBELET, mapping),
  convert('kubelet_custom_flags', 'kubernetes.kubelet.args', kubeletFlags),
  {
    from: ['kube_proxy_mode', 'kube_proxy_remove'],
    to: 'kubernetes.kubeProxy.mode',
    note: 'On a kernel without IPVS, `ipvs` is a problem; only as the default does it fall back to iptables',
    read: (values) => (values.flag('kube_proxy_remove') ? 'none' : values.get('kube_proxy_mode')),
  },
  convert('kube_proxy_strict_arp', `${PROXY}.ipvs.strictARP`, ifOn),
  copy('kube_proxy_scheduler', `${PROXY}.ipvs.scheduler`),
  copy('kube_proxy_metrics_bind_address', `${PROXY}.metricsBindAddress`),
  convert('kube_proxy_nodeport_addresses_cidr', `${PROXY}.nodePortAddresses`, commaList),
  convert('kubelet_fail_swap_on', 'os.swap', (values, name) => (values.flag(name) === false ? 'keep' : undefined)),
  convert('preinstall_selinux_state', 'os.selinux', (values, name) => {
    const state = values.choice(name);
    return state && (state === 'enforcing' ? 'keep' : 'permissive');
  }),
  convert('additional_sysctl', 'os.sysctls', (values, name) =>
    recordOf(
      (values.list(name) ?? []).map((item) => [textIn(values.field(item, 'name')) ?? '', values.field(item, 'value')]),
    ),
  ),
];

const UPGRADE: Rule[] = [
  copy('serial', 'upgrade.batch'),
  convert('drain_nodes', 'upgrade.drain.enabled', (values, name) => values.flag(name)),
  convert('drain_timeout', 'upgrade.drain.timeout', seconds),
  convert('drain_grace_period', 'upgrade.drain.gracePeriod', (values, name) =>
    values.text(name) === '-1' ? undefined : seconds(values, name),
  ),
  convert('drain_fallback_enabled', 'upgrade.drain.whenBlocked', (values, name) => ifOn(values, name) && 'delete'),
];

export const KUBERNETES_RULES: Rule[] = [
  copy('cluster_name', 'name'),
  copy('kube_version', 'kubernetes.version'),
  copy('containerd_version', 'versions.containerd'),
  copy('runc_version', 'versions.runc'),
  copy('cni_version', 'versions.cniPlugins'),
  copy('etcd_version', 'versions.etcd'),
  copy('coredns_version', 'versions.coredns'),
  copy('pod_infra_version', 'versions.pause'),
  copy('kube_cert_validity_period', 'kubernetes.certificateValidity'),
  copy('kube_asymmetric_encryption_algorithm', 'kubernetes.keyAlgorithm'),
  convert('kube_feature_gates', 'kubernetes.featureGates', featureGates),
  ...API_SERVER,
  ...CONTROLLERS,
  ...NODES,
  ...UPGRADE,
];
