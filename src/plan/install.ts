import { KUBEADM_CONFIG } from '../cluster/layout.js';
import { hasRole, isNode } from '../cluster/settings.js';
import { controlPlaneRecord } from '../components/control-plane.js';
import { clusterConfiguration, kubeProxyConfiguration, yamlDocuments } from '../components/kubeadm-config.js';
import { KUBELET_DROP_IN, kubeletComponent } from '../components/kubelet.js';
import { textDiff } from '../components/reconcile.js';
import type { Machine } from '../components/machine.js';
import type { ControlPlaneRecord } from '../observe/records.js';
import { found } from '../procedures/join.js';
import { planRouting } from './calico-routing.js';
import { ClusterWide } from './cluster-wide.js';
import type { After } from './draft.js';
import { planFinish } from './finish.js';
import type { ApplyIntent } from './intent.js';
import { planEtcdClient, planEtcdJoins, planJoins, planReplacements } from './joins.js';
import { planKeys } from './keys.js';
import { planBase, planEtcdSoftware, planNodeSoftware, type Feeding } from './prepare.js';
import { nameList } from './skew.js';
import { etcdEndpoints, plannedApiServers } from './topology.js';
import { etcdUnavailable, planWipe } from './wipe.js';
import { etcdNewcomersOf, isEtcdMember, newcomersOf, type World } from './world.js';

/** Prepares every host in the limit. Gives, for each new etcd host, the steps that it needs before it can join etcd. */
export function planHosts(world: World, record: ControlPlaneRecord, first?: Machine): Map<string, After> {
  const apiServers = plannedApiServers(world);
  const [newcomers, etcdNewcomers] = [new Set(newcomersOf(world)), new Set(etcdNewcomersOf(world))];
  const prepared = new Map<string, After>();
  // The first host is fed alone, and starts while the others are. Control planes join in turn, so they pull in turn.
  let firstFed: Feeding = { programs: [], images: [] };
  let lastPull: After = [];
  for (const machine of new Set([
    ...(first ? [first] : []),
    ...world.machines.filter(({ name }) => world.inLimit(name)),
  ])) {
    const base = planBase(world, machine, apiServers);
    // A new member matches the others, and is upgraded with them.
    const etcdVersion = world.observed.etcd.members.find(({ version }) => version)?.version ?? record.versions.etcd;
    if (etcdNewcomers.has(machine)) prepared.set(machine.name, planEtcdSoftware(world, machine, etcdVersion, base));
    if (!newcomers.has(machine)) continue;
    const takesTurns = hasRole(machine, 'control-plane') && record.etcd.mode === 'stacked';
    const ahead = takesTurns ? { ...firstFed, images: lastPull } : firstFed;
    const fed = planNodeSoftware(world, machine, record, { ...base, ahead });
    if (machine === first) firstFed = fed;
    if (takesTurns) lastPull = fed.images;
  }
  return prepared;
}

/** The host that makes the cluster; undefined, with the reasons, when no cluster may be made. */
export function founderOf(world: World): Machine | undefined {
  const { draft, machines } = world;
  const survivors = machines.filter(({ facts }) => ['joined', 'joining', 'leaving'].includes(facts.membership));
  const silent = world.hosts.filter(
    ({ host, problem }) => problem && (hasRole(host, 'control-plane') || hasRole(host, 'etcd')),
  );
  const founder =
    machines.find(({ facts }) => facts.membership === 'founding') ??
    newcomersOf(world).find((machine) => hasRole(machine, 'control-plane'));
  if (silent.length > 0) {
    if (silent.every(({ host }) => draft.problems.some((problem) => problem.host === host.name))) return undefined;
    const message = `No control plane that answers has a cluster, and ${nameList(silent.map(({ host }) => host))}, which may have one, cannot be asked.`;
    draft.problems.push({ code: 'cluster-unknown', message, next: 'Bring it back, or take it out of the file.' });
  } else if (survivors.length > 0) {
    const message = `${nameList(survivors)} still ${survivors.length > 1 ? 'belong' : 'belongs'} to a cluster, but no control plane of the file has it; a new one would strand its workloads.`;
    const blank = machines.filter((machine) => hasRole(machine, 'control-plane') && !machine.facts.record);
    draft.problems.push({
      code: 'cluster-survivors',
      message,
      evidence: blank.slice(0, 3).map(({ name, address }) => `${name}: the host at ${address} is blank`),
      next: "Check the control planes' addresses in the file. If those machines are really lost, run kubewright etcd restore FILE with a backup; without one, kubewright reset starts over.",
    });
  } else if (!founder || !world.inLimit(founder.name)) {
    draft.problems.push({
      code: 'no-cluster',
      message: 'There is no cluster yet, and the limit leaves out the control plane that would make it.',
      next: `Add ${founder?.name ?? 'a control plane'} to --limit.`,
    });
  } else {
    return founder;
  }
  return undefined;
}

/** An etcd that outlived its cluster would bring that cluster's objects into the new one. */
function planOldData(world: World, founder: Machine, { wipeEtcd }: ApplyIntent): string | undefined {
  const { settings, observed, draft } = world;
  const { mode, prefix } = settings.etcd;
  const outlives =
    mode === 'external' || (mode === 'dedicated' && world.machines.some((machine) => isEtcdMember(world, machine)));
  // What our own unfinished install wrote is not old.
  if (!outlives || founder.facts.membership === 'founding') return undefined;
  if (wipeEtcd) return planWipe(world, []);
  const { data } = observed.etcd;
  if (!data) draft.problems.push(etcdUnavailable(world));
  else if (data.count > 0) {
    draft.problems.push({
      code: 'etcd-stale-data',
      message: `etcd holds ${data.count} objects of an earlier cluster under ${prefix}, which would come back in the new one.`,
      next: `Delete them with --wipe-etcd, which saves a snapshot first, or choose another etcd.prefix${mode === 'dedicated' ? ', or bring that cluster back with kubewright etcd restore FILE' : ''}.`,
    });
  }
  return undefined;
}

/** What the cluster starts with. Its hosts have nothing yet to compare it with. */
function settingsDiff({ settings }: World, founder: Machine, record: ControlPlaneRecord): string {
  const kubelet = kubeletComponent(founder, settings, false).files.find(({ path }) => path === KUBELET_DROP_IN);
  const kubeadm = yamlDocuments(clusterConfiguration(record), ...kubeProxyConfiguration(record));
  return textDiff(KUBEADM_CONFIG, undefined, kubeadm) + textDiff(KUBELET_DROP_IN, undefined, kubelet?.content ?? '');
}

/** A new cluster, or one whose first control plane is not finished. */
export function planInstall(world: World, intent: ApplyIntent, founder: Machine): void {
  const { draft, settings, materials } = world;
  const keys = planKeys(settings.kubernetes.encryption, []).final;
  const record = controlPlaneRecord(settings, { etcdEndpoints: etcdEndpoints(world, new Set()), keys, materials });
  const wiped = planOldData(world, founder, intent);
  const prepared = planHosts(world, record, founder);
  const etcd = planEtcdJoins(world, prepared, planReplacements(world, [], []));
  planEtcdClient(world, founder, etcd);
  const founded = draft.chain(founder.name, {
    name: 'init',
    title: 'Start the first control plane',
    reason: founder.facts.membership === 'founding' ? 'an earlier install stopped half-way' : 'there is no cluster yet',
    phase: 'control plane',
    diff: settingsDiff(world, founder, record),
    after: [wiped],
    run: (context) => found(context, founder, record),
  });
  const wide = new ClusterWide(world);
  const speaker = { machine: founder, record };
  wide.configStep(speaker, [founded]);
  const running = [wide.networkStep([founded]), wide.kubeProxyStep(speaker, [founded])];
  planJoins(world, {
    machines: newcomersOf(world).filter((machine) => machine !== founder),
    source: founder.name,
    record,
    etcd,
    after: [founded],
  });
  planRouting(world, wide.calico.planned, new Set(), running);
  const ready = planFinish(world, running);
  wide.calico.controllersStep([ready.get(founder)]);
  // CoreDNS backs off for long if it starts before kube-proxy, and its two pods should not share a node.
  const others = [...ready.keys()].filter((machine) => machine !== founder && isNode(machine));
  const second = others.find((machine) => !hasRole(machine, 'control-plane')) ?? others[0];
  wide.dnsStep(speaker, [ready.get(founder), second && ready.get(second)]);
  wide.secretsStep(record, [founded]);
}
