import { posix } from 'node:path';
import { childOf } from '../../tree.js';
import { commaList, convert, pairOf, recordOf } from '../common.js';
import type { Rule } from '../dialect.js';
import { textIn, type Values } from '../values.js';

type Read = (values: Values, name: string) => unknown;

const API = 'kubernetes.apiServer.args';
const MANAGER = 'kubernetes.controllerManager.args';
const SCHEDULER = 'kubernetes.scheduler.args';
const KUBELET = 'kubernetes.kubelet.config';
const PROXY = 'kubernetes.kubeProxy.config';

const text: Read = (values, name) => values.text(name);
const flag: Read = (values, name) => values.flag(name);
const number: Read = (values, name) => values.number(name);
const list: Read = (values, name) => commaList(values, name);
const joined: Read = (values, name) => commaList(values, name)?.join();

function gates(values: Values, name: string): unknown {
  const pairs = values.texts(name).map((gate) => pairOf(gate, 'true'));
  return recordOf(pairs.map(([gate, on]) => [gate, /^(true|false)$/i.test(on) ? /^t/i.test(on) : on]));
}

/** `usual` is what holds without the setting. It stays unsaid, since saying it would restart the component. */
function setting(from: string, to: string, read: Read, usual?: unknown): Rule {
  return convert(from, to, (values) => {
    const value = read(values, from);
    return value === usual ? undefined : value;
  });
}

/** kubeadm mounts these into the API server. */
const MOUNTED = [
  '/etc/ssl/certs',
  '/etc/pki/ca-trust',
  '/etc/pki/tls/certs',
  '/etc/ca-certificates',
  '/etc/kubernetes/pki',
].concat('/usr/share/ca-certificates', '/usr/local/share/ca-certificates');

function oidcAuthority(values: Values, name: string): string | undefined {
  if (!values.flag('kube_oidc_auth')) return undefined;
  const volumes = (values.list('apiserver_extra_volumes') ?? []).flatMap(
    (each) => textIn(childOf(each, 'mountPath')) ?? [],
  );
  const file = values.text(name);
  if (file === undefined) return undefined;
  if (values.reading.isWritten('kube_oidc_ca_cert')) {
    values.drop(
      name,
      'Kubewright does not write kube_oidc_ca_cert to it. Put the file there, and remove that variable.',
    );
    return undefined;
  }
  if ([...MOUNTED, ...volumes].some((folder) => `${file}/`.startsWith(posix.join(folder, '/')))) return file;
  values.drop(name, 'The API server could not see the file. Mount its folder with apiserver_extra_volumes.');
  return undefined;
}

/** Kubespray mounts the host's audit folder at whichever folder the path names. */
function auditLog(values: Values, name: string): string | undefined {
  const path = values.flag('kubernetes_audit') ? values.text(name) : undefined;
  if (path === undefined || path === '-') return path;
  values.adapt(name, 'The log is /var/log/kubernetes/audit/audit.log on each control plane.');
  return undefined;
}

/** The kubelet would refuse to start without these. */
const KERNEL_DEFAULTS = {
  'kernel.keys.root_maxbytes': 25_000_000,
  'kernel.keys.root_maxkeys': 1_000_000,
  'kernel.panic': 10,
  'kernel.panic_on_oops': 1,
  'vm.overcommit_memory': 1,
  'vm.panic_on_oom': 0,
};

export const HARDENING_RULES: Rule[] = [
  ...[API, MANAGER, SCHEDULER].flatMap((args) => [
    setting('kube_profiling', `${args}.profiling`, flag),
    setting('tls_min_version', `${args}.tls-min-version`, text),
    setting('tls_cipher_suites', `${args}.tls-cipher-suites`, joined),
  ]),
  setting('authorization_modes', `${API}.authorization-mode`, joined, 'Node,RBAC'),
  setting('kube_apiserver_request_timeout', `${API}.request-timeout`, text, '1m0s'),
  setting('kube_apiserver_service_account_lookup', `${API}.service-account-lookup`, flag, true),
  setting('kube_api_aggregator_routing', `${API}.enable-aggregator-routing`, flag, false),
  setting(
    'kube_apiserver_pod_eviction_not_ready_timeout_seconds',
    `${API}.default-not-ready-toleration-seconds`,
    number,
    300,
  ),
  setting(
    'kube_apiserver_pod_eviction_unreachable_timeout_seconds',
    `${API}.default-unreachable-toleration-seconds`,
    number,
    300,
  ),
  setting('event_ttl_duration', `${API}.event-ttl`, text, '1h0m0s'),
  convert(
    'kube_oidc_ca_file',
    `${API}.oidc-ca-file`,
    oidcAuthority,
    'With `kube_oidc_auth`; the API server must mount it',
  ),
  convert('audit_log_path', `${API}.audit-log-path`, auditLog, 'With `kubernetes_audit`; only `-`'),
  setting('kube_controller_manager_bind_address', `${MANAGER}.bind-address`, text, '127.0.0.1'),
  setting('kube_controller_terminated_pod_gc_threshold', `${MANAGER}.terminated-pod-gc-threshold`, number, 12_500),
  setting('kube_scheduler_bind_address', `${SCHEDULER}.bind-address`, text, '127.0.0.1'),

  setting('tls_min_version', `${KUBELET}.tlsMinVersion`, text),
  setting('tls_cipher_suites', `${KUBELET}.tlsCipherSuites`, list),
  setting('kube_read_only_port', `${KUBELET}.readOnlyPort`, number, 0),
  setting('kubelet_authentication_token_webhook', `${KUBELET}.authentication.webhook.enabled`, flag, true),
  convert('kubelet_authorization_mode_webhook', `${KUBELET}.authorization.mode`, (values, name) =>
    values.flag(name) === false ? 'AlwaysAllow' : undefined,
  ),
  setting('kubelet_rotate_certificates', `${KUBELET}.rotateCertificates`, flag, true),
  setting('kubelet_protect_kernel_defaults', `${KUBELET}.protectKernelDefaults`, flag, false),
  convert(
    'kubelet_protect_kernel_defaults',
    'os.sysctls',
    (values, name) => (values.flag(name) ? KERNEL_DEFAULTS : undefined),
    'The values that the kubelet then expects',
  ),
  setting('kubelet_seccomp_default', `${KUBELET}.seccompDefault`, flag, false),
  setting('kubelet_event_record_qps', `${KUBELET}.eventRecordQPS`, number, 50),
  setting('kubelet_streaming_connection_idle_timeout', `${KUBELET}.streamingConnectionIdleTimeout`, text),
  setting('kubelet_make_iptables_util_chains', `${KUBELET}.makeIPTablesUtilChains`, flag, true),
  setting('kubelet_feature_gates', `${KUBELET}.featureGates`, gates),
  setting('kubelet_shutdown_grace_period', `${KUBELET}.shutdownGracePeriod`, text),
  setting(
    'kubelet_shutdown_grace_period_critical_pods',
    `${KUBELET}.shutdownGracePeriodCriticalPods`,
    (values, name) => values.get('kubelet_shutdown_grace_period') && values.text(name),
  ),
  setting('kubelet_image_gc_high_threshold', `${KUBELET}.imageGCHighThresholdPercent`, number, 85),
  setting('kubelet_image_gc_low_threshold', `${KUBELET}.imageGCLowThresholdPercent`, number, 80),
  setting('kubelet_topology_manager_policy', `${KUBELET}.topologyManagerPolicy`, text, 'none'),
  setting('kubelet_topology_manager_scope', `${KUBELET}.topologyManagerScope`, text, 'container'),

  setting('kube_proxy_feature_gates', `${PROXY}.featureGates`, gates),
  setting('kube_proxy_masquerade_all', `${PROXY}.iptables.masqueradeAll`, flag, false),
  setting('kube_proxy_exclude_cidrs', `${PROXY}.ipvs.excludeCIDRs`, list),
];
