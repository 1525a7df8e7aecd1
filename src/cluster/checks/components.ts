import { hasRole, type Settings } from '../settings.js';
import { isSupported, minorOf, NEWEST_MINOR, OLDEST_MINOR, releaseOf, SUPPORTED } from '../versions.js';
import { checkConfigFields } from './config-fields.js';
import type { Finding } from './finding.js';
import { checkOptions } from './options.js';
import { checkProgramVersions } from './versions.js';

/** Flags that Kubewright must own, each with the setting that stands for it, if there is one. */
const OWNED_FLAGS = {
  kubelet: new Map([
    ['config', 'kubernetes.kubelet.config'],
    ['config-dir', 'kubernetes.kubelet.config'],
    ['kubeconfig', ''],
    ['bootstrap-kubeconfig', ''],
    ['hostname-override', "the host's name"],
    ['node-ip', "the host's nodeAddress"],
    ['root-dir', ''],
  ]),
  apiServer: new Map([
    ['etcd-servers', 'etcd.endpoints'],
    ['etcd-prefix', 'etcd.prefix'],
    ['secure-port', ''],
    ['advertise-address', "the host's nodeAddress"],
    ['service-cluster-ip-range', 'network.services'],
    ['encryption-provider-config', 'kubernetes.encryption'],
  ]),
};

function* checkVersions({ kubernetes, upgrade }: Settings): Generator<Finding> {
  const unsupported = (version: string): Pick<Finding, 'code' | 'message'> => ({
    code: 'unsupported-version',
    message: `Kubernetes ${version} is not supported; the supported versions are ${SUPPORTED}.`,
  });
  if (!isSupported(kubernetes.version)) {
    const { patch } = releaseOf(kubernetes.version.startsWith('1.') ? minorOf(kubernetes.version) : NEWEST_MINOR);
    const next = `Choose a supported version; the nearest is --set kubernetes.version=${patch}.`;
    yield { ...unsupported(kubernetes.version), path: ['kubernetes', 'version'], next };
  }
  for (const [index, version] of (upgrade.via ?? []).entries()) {
    if (isSupported(version)) continue;
    yield { ...unsupported(version), path: ['upgrade', 'via', index], next: 'Remove it from upgrade.via.' };
  }
}

function* checkFlags({ kubernetes }: Settings): Generator<Finding> {
  if (/^(0|f|false)$/i.test(kubernetes.apiServer?.args?.['anonymous-auth'] ?? '')) {
    yield {
      code: 'reserved-flag',
      message: "With --anonymous-auth=false the API server fails the kubelet's probes, and is killed again and again.",
      path: ['kubernetes', 'apiServer', 'args', 'anonymous-auth'],
      next: 'Remove it. Anonymous requests reach only the health checks, the version and what joining nodes need.',
    };
  }
  for (const component of ['kubelet', 'apiServer'] as const) {
    for (const flag of Object.keys(kubernetes[component]?.args ?? {})) {
      const path = ['kubernetes', component, 'args', flag];
      const setting = OWNED_FLAGS[component].get(flag);
      if (setting !== undefined) {
        const message = `Kubewright sets --${flag} itself, so it cannot be among kubernetes.${component}.args.`;
        yield { code: 'reserved-flag', message, path, next: setting ? `Set ${setting} instead.` : 'Remove it.' };
      }
    }
  }
}

/** The API server exits if one of these is enabled and has no configuration. */
const CONFIGURED_PLUGINS = ['EventRateLimit', 'ImagePolicyWebhook'];

function* checkAdmission({ kubernetes }: Settings): Generator<Finding> {
  const args = kubernetes.apiServer?.args ?? {};
  if (args['admission-control-config-file']) return;
  const enabled = (args['enable-admission-plugins'] ?? '').split(',').map((name) => name.trim());
  for (const plugin of CONFIGURED_PLUGINS.filter((name) => enabled.includes(name))) {
    yield {
      code: 'invalid-value',
      message: `The admission plugin ${plugin} has no configuration, so the API server would not start.`,
      path: ['kubernetes', 'apiServer', 'args', 'enable-admission-plugins'],
      next: 'Take it out of the list, or set admission-control-config-file in kubernetes.apiServer.args and mount that file.',
    };
  }
}

function* checkEtcd({ etcd, hosts }: Settings): Generator<Finding> {
  const code = 'etcd-settings';
  const member = hosts.find((host) => hasRole(host, 'etcd'));
  if (member && etcd.mode !== 'dedicated') {
    const message = `etcd.mode is ${etcd.mode}, but ${member.name} has the role etcd.`;
    yield { code, message, path: ['etcd', 'mode'], next: 'Set etcd.mode to dedicated, or take the role away.' };
  }
  if (!member && etcd.mode === 'dedicated' && hosts.length > 0) {
    const message = 'etcd.mode is dedicated, but no host has the role etcd.';
    yield { code, message, path: ['etcd', 'mode'], next: 'Give hosts the role etcd, or set etcd.mode to stacked.' };
  }
  if (etcd.mode !== 'external') {
    for (const key of (['endpoints', 'caFile', 'certFile', 'keyFile'] as const).filter((name) => etcd[name])) {
      const message = `etcd.${key} is only for an external etcd, but etcd.mode is ${etcd.mode}.`;
      yield { code, message, path: ['etcd', key], next: 'Set etcd.mode to external, or remove it.' };
    }
    return;
  }
  if (!etcd.endpoints) {
    const message = 'An external etcd needs etcd.endpoints.';
    yield { code, message, path: ['etcd', 'mode'], next: 'List the client URLs, such as https://192.0.2.5:2379.' };
  }
  if (!etcd.certFile !== !etcd.keyFile) {
    const message = 'etcd.certFile and etcd.keyFile go together, but only one is set.';
    yield { code, message, path: ['etcd', etcd.certFile ? 'certFile' : 'keyFile'], next: 'Set both.' };
  }
}

/** A reset or a restart of the host empties these. */
const PASSING =
  /^\/(run|var\/run|var\/lock|dev|proc|sys|tmp|(etc|opt|var\/lib)\/(kubewright|kubernetes|kubelet|containerd|etcd|cni|calico))(\/|$)/;

function* checkBackup({ etcd }: Settings): Generator<Finding> {
  const { directory = '' } = etcd.backup ?? {};
  if (!PASSING.test(directory)) return;
  yield {
    code: 'etcd-settings',
    message: `Backups in ${directory} would not outlive a reset or a restart of the host.`,
    path: ['etcd', 'backup', 'directory'],
    next: 'Choose another directory, such as /var/backups/kubewright.',
  };
}

export function* checkComponents(settings: Settings): Generator<Finding> {
  yield* checkVersions(settings);
  yield* checkFlags(settings);
  yield* checkAdmission(settings);
  yield* checkEtcd(settings);
  yield* checkBackup(settings);
}

/**
 * What this version of Kubernetes cannot run with. Where an inventory names no version, the running cluster's counts,
 * which is not known yet; then only a mix that no version accepts is refused.
 */
export function checkCompatibility(settings: Settings, isVersionKnown: boolean): Finding[] {
  const findingsAt = (version: string): Finding[] => {
    const at = { ...settings, kubernetes: { ...settings.kubernetes, version } };
    return [...checkProgramVersions(at), ...checkOptions(at), ...checkConfigFields(at)];
  };
  const findings = isSupported(settings.kubernetes.version) ? findingsAt(settings.kubernetes.version) : [];
  if (isVersionKnown || findings.length === 0) return findings;
  for (let minor = OLDEST_MINOR; minor <= NEWEST_MINOR; minor += 1)
    if (findingsAt(releaseOf(minor).patch).length === 0) return [];
  return findings;
}
