import type { Problem } from '../base/errors.js';
import { merge } from '../base/merge.js';
import type { Cluster, PartialSpec } from '../cluster/cluster.js';
import { isNode, KUBEADM_KEYS, settingsOf, type Settings } from '../cluster/settings.js';
import { componentVersionsFor, newest, type ComponentVersions } from '../cluster/versions.js';
import { runningRecord } from '../observe/hosts.js';
import type { Observed } from '../observe/observed.js';
import type { ControlPlaneRecord } from '../observe/records.js';
import { stockedDefaults, type VersionStock } from './stock.js';

/** Components keep their versions, except that an upgrade of Kubernetes moves them along. */
function versionsAfter(running: ControlPlaneRecord, kubernetes: string, stock?: VersionStock): ComponentVersions {
  if (kubernetes === running.kubernetes.version) return running.versions;
  const suggested = stockedDefaults(stock, kubernetes, componentVersionsFor(kubernetes));
  const names = Object.keys(suggested) as (keyof ComponentVersions)[];
  return names.reduce(
    (versions, name) => ({ ...versions, [name]: newest(running.versions[name], suggested[name]) }),
    suggested,
  );
}

/** What a running cluster keeps where the file is silent. */
function kept(cluster: Cluster, running: ControlPlaneRecord, stock?: VersionStock): PartialSpec {
  const { version, keyAlgorithm = KUBEADM_KEYS, kubeProxy } = running.kubernetes;
  const { dns, ...network } = running.network;
  return {
    kubernetes: { version, keyAlgorithm, kubeProxy: { mode: kubeProxy.mode } },
    versions: versionsAfter(running, cluster.spec.kubernetes?.version ?? version, stock),
    network: { ...network, dns: { domain: dns.domain } },
    etcd: { mode: running.etcd.mode, prefix: running.etcd.prefix },
  };
}

/** A tool's default flags apply at creation: a control plane that runs without one does not restart to get it. */
function withRunningFlags(cluster: Cluster, running: ControlPlaneRecord): Cluster {
  const kubernetes = { ...cluster.defaults.kubernetes };
  for (const name of ['apiServer', 'controllerManager', 'scheduler'] as const) {
    const present = running.kubernetes[name]?.args ?? {};
    const args = Object.entries(kubernetes[name]?.args ?? {}).filter(([flag]) => flag in present);
    if (args.length > 0) kubernetes[name] = { args: Object.fromEntries(args) };
    else Reflect.deleteProperty(kubernetes, name);
  }
  return { ...cluster, defaults: { ...cluster.defaults, kubernetes } };
}

/** What a new cluster takes from the stock where the file is silent. */
function stocked(cluster: Cluster, stock: VersionStock): PartialSpec {
  const { kubernetes, versions } = settingsOf(cluster);
  return { versions: stockedDefaults(stock, kubernetes.version, versions) };
}

interface Fallbacks {
  /** What a backup has, for a cluster that no longer runs. */
  saved?: ControlPlaneRecord;
  stock?: VersionStock;
  keptByNetwork?: (running: ControlPlaneRecord) => PartialSpec | undefined;
}

/** The settings that a plan works to: the file's, then what runs, then the defaults. */
export function effectiveSettings(
  cluster: Cluster,
  observed: Observed,
  { saved, stock, keptByNetwork }: Fallbacks = {},
): { settings: Settings; warnings: Problem[] } {
  const hosts = [...observed.hosts.values()];
  const running = runningRecord(hosts) ?? saved;
  const settings = settingsOf(
    running ? withRunningFlags(cluster, running) : cluster,
    running ? merge(kept(cluster, running, stock), keptByNetwork?.(running)) : stock && stocked(cluster, stock),
  );
  // A running cluster changes over only when every node has said that it can.
  const lacking = hosts.find(
    ({ host, facts, unlisted }) => !unlisted && isNode(host) && !(facts ? facts.ipvs : running === undefined),
  );
  if (settings.kubernetes.kubeProxy.mode !== 'ipvs' || !lacking || running?.kubernetes.kubeProxy.mode === 'ipvs')
    return { settings, warnings: [] };
  const mode = running?.kubernetes.kubeProxy.mode ?? 'iptables';
  const kubernetes = {
    ...settings.kubernetes,
    kubeProxy: { ...settings.kubernetes.kubeProxy, mode },
  };
  const warning = {
    code: 'ipvs-unavailable',
    host: lacking.host.name,
    message: `The kernel of ${lacking.host.name} ${lacking.facts ? 'has no' : 'was not asked for'} IPVS, so kube-proxy uses ${mode}.`,
  };
  return { settings: { ...settings, kubernetes }, warnings: [warning] };
}

/** IPVS as a tool's default gives way to what the kernels have. Where the user asked for it, that is a problem. */
export function ipvsRefusals({ spec, locate }: Cluster, settings: Settings, warnings: Problem[]): Problem[] {
  const code = 'ipvs-unavailable';
  if (spec.kubernetes?.kubeProxy?.mode !== 'ipvs' || settings.preflight?.waive?.includes(code)) return [];
  const { mode } = settings.kubernetes.kubeProxy;
  return warnings
    .filter((warning) => warning.code === code)
    .map(({ host, message }) => ({
      code,
      host,
      message: message.replace(/so kube-proxy uses .*/, 'and kubernetes.kubeProxy.mode asks for it.'),
      ...locate(['kubernetes', 'kubeProxy', 'mode']),
      next: `Let every node answer, with the module ip_vs, or use --set kubernetes.kubeProxy.mode=${mode}. To fall back to ${mode}, add ${code} to preflight.waive.`,
    }));
}
