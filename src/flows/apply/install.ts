import { KUBEADM_CONFIG } from '../../cluster/layout.js';
import { hasRole } from '../../cluster/settings.js';
import { controlPlaneRecord } from '../../components/control-plane.js';
import { clusterConfiguration, kubeProxyConfiguration, yamlDocuments } from '../../components/kubeadm-config.js';
import { KUBELET_DROP_IN, kubeletComponent } from '../../components/kubelet.js';
import type { Machine } from '../../components/machine.js';
import { textDiff } from '../../components/reconcile.js';
import type { ControlPlaneRecord } from '../../observe/records.js';
import type { After, Planning, StepRef } from '../../planning/builder.js';
import type { PlanInputs } from '../../planning/inputs.js';
import type { ApplyIntent } from '../../planning/intent.js';
import { isEtcdMember, joiningHostsOf } from '../../planning/members.js';
import { nameList } from '../../planning/name-list.js';
import { planKeys } from '../../planning/safety/encryption-keys.js';
import { etcdEndpoints } from '../../planning/topology.js';
import { etcdUnavailable } from '../../planning/unavailable.js';
import { kubeadmInit } from '../../procedures/join.js';
import { ClusterWide } from '../phases/cluster-wide.js';
import { planWipe } from '../phases/etcd-wipe.js';
import { planEtcdClient, planEtcdJoins, planJoins, planReplacements } from '../phases/joins.js';
import { planHosts } from '../phases/prepare.js';
import { planReadiness } from './node-readiness.js';

/** The host that makes the cluster; undefined, with the reasons, when no cluster may be made. */
export function firstControlPlaneOf(planning: Planning): Machine | undefined {
  const { builder, machines } = planning;
  const survivors = machines.filter(({ facts }) => ['joined', 'joining', 'leaving'].includes(facts.membership));
  const silent = planning.hosts.filter(
    ({ host, problem }) => problem && (hasRole(host, 'control-plane') || hasRole(host, 'etcd')),
  );
  const firstControlPlane =
    machines.find(({ facts }) => facts.membership === 'founding') ??
    joiningHostsOf(planning).find((machine) => hasRole(machine, 'control-plane'));
  if (silent.length > 0) {
    if (silent.every(({ host }) => builder.problems.some((problem) => problem.host === host.name))) return undefined;
    const message = `No control plane that answers has a cluster, and ${nameList(silent.map(({ host }) => host))}, which may have one, cannot be asked.`;
    builder.problems.push({ code: 'cluster-unknown', message, next: 'Bring it back, or take it out of the file.' });
  } else if (survivors.length > 0) {
    const message = `${nameList(survivors)} still ${survivors.length > 1 ? 'belong' : 'belongs'} to a cluster, but no control plane of the file has it; a new one would strand its workloads.`;
    const blank = machines.filter((machine) => hasRole(machine, 'control-plane') && !machine.facts.record);
    builder.problems.push({
      code: 'cluster-survivors',
      message,
      evidence: blank.slice(0, 3).map(({ name, address }) => `${name}: the host at ${address} is blank`),
      next: "Check the control planes' addresses in the file. If those machines are really lost, run kubewright etcd restore FILE with a backup; without one, kubewright reset starts over.",
    });
  } else if (!firstControlPlane || !planning.inLimit(firstControlPlane.name)) {
    builder.problems.push({
      code: 'no-cluster',
      message: 'There is no cluster yet, and the limit leaves out the control plane that would make it.',
      next: `Add ${firstControlPlane?.name ?? 'a control plane'} to --limit.`,
    });
  } else {
    return firstControlPlane;
  }
  return undefined;
}

/** An etcd that outlived its cluster would bring that cluster's objects into the new one. */
function planOldData(planning: Planning, firstControlPlane: Machine, { wipeEtcd }: ApplyIntent): StepRef | undefined {
  const { settings, observed, builder } = planning;
  const { mode, prefix } = settings.etcd;
  const outlives =
    mode === 'external' ||
    (mode === 'dedicated' && planning.machines.some((machine) => isEtcdMember(planning, machine)));
  // What our own unfinished install wrote is not old.
  if (!outlives || firstControlPlane.facts.membership === 'founding') return undefined;
  if (wipeEtcd) return planWipe(planning, []);
  const { data } = observed.etcd;
  if (!data) builder.problems.push(etcdUnavailable(planning));
  else if (data.count > 0) {
    builder.problems.push({
      code: 'etcd-stale-data',
      message: `etcd holds ${data.count} objects of an earlier cluster under ${prefix}, which would come back in the new one.`,
      next: `Delete them with --wipe-etcd, which saves a snapshot first, or choose another etcd.prefix${mode === 'dedicated' ? ', or bring that cluster back with kubewright etcd restore FILE' : ''}.`,
    });
  }
  return undefined;
}

/** What the cluster starts with. Its hosts have nothing yet to compare it with. */
function settingsDiff({ settings }: PlanInputs, firstControlPlane: Machine, record: ControlPlaneRecord): string {
  const kubelet = kubeletComponent(firstControlPlane, settings, false).files.find(
    ({ path }) => path === KUBELET_DROP_IN,
  );
  const kubeadm = yamlDocuments(clusterConfiguration(record), ...kubeProxyConfiguration(record));
  return textDiff(KUBEADM_CONFIG, undefined, kubeadm) + textDiff(KUBELET_DROP_IN, undefined, kubelet?.content ?? '');
}

function initStep(planning: Planning, first: Machine, record: ControlPlaneRecord, after: After): StepRef {
  return planning.builder.chain(first.name, {
    name: 'init',
    title: 'Start the first control plane',
    reason: first.facts.membership === 'founding' ? 'an earlier install stopped half-way' : 'there is no cluster yet',
    phase: 'control plane',
    reaches: 'apiUp',
    diff: settingsDiff(planning, first, record),
    after,
    run: (context) => kubeadmInit(context, first, record),
  });
}

/** CoreDNS backs off for long if it starts before kube-proxy, and its two pods should not share a node. */
function dnsNodesReady(ready: Map<Machine, StepRef>, first: Machine): After {
  const others = [...ready.keys()].filter((machine) => machine !== first);
  const second = others.find((machine) => !hasRole(machine, 'control-plane')) ?? others[0];
  return [ready.get(first), second && ready.get(second)];
}

/** Plans a new cluster, or one whose first control plane is not finished. */
export function planInstall(planning: Planning, intent: ApplyIntent, first: Machine): void {
  const { settings, localFiles } = planning;
  const keys = planKeys(settings.kubernetes.encryption, []).final;
  const record = controlPlaneRecord(settings, { etcdEndpoints: etcdEndpoints(planning, new Set()), keys, localFiles });
  const kubeadmHost = { machine: first, record };
  const others = joiningHostsOf(planning).filter((machine) => machine !== first);
  const wide = new ClusterWide(planning);

  const wiped = planOldData(planning, first, intent);
  const prepared = planHosts(planning, record, first);
  const etcd = planEtcdJoins(planning, prepared, planReplacements(planning, [], []));
  planEtcdClient(planning, first, etcd);
  const apiUp = [initStep(planning, first, record, [wiped])];
  wide.configStep(kubeadmHost, apiUp);
  const networked = [wide.network.install?.(apiUp), wide.kubeProxyStep(kubeadmHost, apiUp)];
  planJoins(planning, { machines: others, source: first.name, record, etcd, after: apiUp });
  wide.network.route?.(new Set(), networked);
  const ready = planReadiness(planning, networked);
  wide.network.settle?.([ready.get(first)]);
  wide.dnsStep(kubeadmHost, dnsNodesReady(ready, first));
  wide.secretsStep(record, apiUp);
}
