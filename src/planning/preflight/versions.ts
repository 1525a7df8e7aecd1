import type { Problem } from '../../base/errors.js';
import { compareVersions, minorOf, oldestOutsideEtcd, releaseOf } from '../../cluster/versions.js';
import { corefileFaults } from '../../cluster/versions/corefile.js';
import { dnsInputs } from '../../procedures/core-addons.js';
import type { PlanInputs } from '../inputs.js';
import { waivable } from './waivers.js';

/** CoreDNS moves last in an upgrade, which is too late to find that it cannot read the Corefile in the cluster. */
function corefileRefusals({ settings, observed }: PlanInputs): Problem[] {
  const { corefile, inputs } = observed.cluster?.dns ?? {};
  const { coredns } = settings.versions;
  if (corefile === undefined || settings.network.dns.corefile !== undefined || inputs === dnsInputs(settings))
    return [];
  const problems = corefileFaults(corefile, coredns).map(({ line, cause, next }) => ({
    code: 'corefile',
    message: `CoreDNS ${coredns} ${cause}, in line ${line} of the cluster's Corefile.`,
    next: `${next} The Corefile is in the ConfigMap kube-system/coredns, and network.dns.corefile replaces it.`,
  }));
  return waivable(problems, settings);
}

/** kubeadm asks an etcd that is not stacked for its version, but only when it founds a cluster. */
function etcdRefusals({ settings, observed, running, cluster }: PlanInputs): Problem[] {
  const { etcd, kubernetes, versions, preflight } = settings;
  if (running || etcd.mode === 'stacked' || preflight?.waive?.includes('ExternalEtcdVersion')) return [];
  const least = oldestOutsideEtcd(kubernetes.version);
  const present =
    etcd.mode === 'dedicated' ? [versions.etcd] : observed.etcd.members.flatMap(({ version }) => version ?? []);
  const old = present.find((version) => compareVersions(version, least) < 0);
  if (old === undefined) return [];
  const suggested = releaseOf(minorOf(kubernetes.version)).etcd;
  const remedy = etcd.mode === 'dedicated' ? `Set versions.etcd to ${suggested} or leave it out` : 'Upgrade that etcd';
  return [
    {
      code: 'etcd-version',
      ...cluster.locate(etcd.mode === 'dedicated' ? ['versions', 'etcd'] : ['etcd', 'endpoints']),
      message: `kubeadm ${kubernetes.version} founds a cluster only on etcd ${least} or later, not ${old}.`,
      next: `${remedy}. To go ahead anyway, add ExternalEtcdVersion to preflight.waive.`,
    },
  ];
}

/** What the file's versions cannot work with, among the things that only an observation shows. */
export function versionRefusals(inputs: PlanInputs): Problem[] {
  return [...corefileRefusals(inputs), ...etcdRefusals(inputs)];
}
