import { STATIC_PODS, type StaticPod } from '../../cluster/layout.js';
import { canRestart } from '../../cluster/quorum.js';
import { minorOf } from '../../cluster/versions.js';
import { controlPlaneComponent, inputsOfManifest, staticPodInputs } from '../../components/control-plane.js';
import { kubeadmProgram } from '../../components/kubelet.js';
import type { Machine } from '../../components/machine.js';
import { disturbances, textDiff } from '../../components/reconcile.js';
import type { ControlPlaneRecord, EncryptionKey } from '../../observe/records.js';
import { summarise, type After, type Planning, type StepRef } from '../../planning/builder.js';
import type { PlanInputs } from '../../planning/inputs.js';
import { controlPlanesOf, isEtcdMember, memberOf } from '../../planning/members.js';
import { rollControlPlane } from '../../procedures/control-plane.js';
import { issueEtcdClient } from '../../procedures/dedicated-etcd.js';
import { describeMembers } from '../../procedures/etcd-members.js';
import { releasingOnFailure } from '../../procedures/nodes.js';
import type { NodeUpdate } from './node-update.js';

/** Only a member that is being repaired, and does not answer, is known to be no part of the quorum. */
export function mayBeNeeded(inputs: PlanInputs, machine: Machine, unhealthyReason: string | undefined): boolean {
  return unhealthyReason === undefined || memberOf(inputs, machine)?.health === 'healthy';
}

/** Refuses to take a member down that the quorum cannot spare. */
export function guardEtcdRestart(planning: Planning, machine: Machine): void {
  const { members } = planning.observed.etcd;
  const { problems, warnings } = planning.builder;
  if ([...problems, ...warnings].some(({ code }) => code === 'etcd-quorum' || code === 'etcd-restart')) return;
  if (!canRestart(members, memberOf(planning, machine)?.id ?? '')) {
    const message = `Restarting etcd on ${machine.name} would lose the quorum.`;
    problems.push({
      code: 'etcd-quorum',
      host: machine.name,
      message,
      evidence: describeMembers(members),
      next: 'Bring the members that are down back, or remove them with --force.',
    });
  } else if (members.length < 3) {
    warnings.push({
      code: 'etcd-restart',
      message: 'With fewer than three etcd members, the API is away while one restarts.',
    });
  }
}

export interface RollOptions {
  name: string;
  after: After;
  createdKey?: EncryptionKey;
  /** Why the step is needed even if nothing differs. */
  unhealthyReason?: string;
  node?: NodeUpdate;
}

/** Plans the rolls of control planes, and keeps track of the settings that each has by then. */
export class ControlPlanes {
  private readonly records = new Map<string, ControlPlaneRecord>();

  constructor(private readonly planning: Planning) {}

  recordOf(machine: Machine): ControlPlaneRecord {
    const record = this.records.get(machine.name) ?? machine.facts.controlPlane;
    if (!record) throw new Error(`${machine.name} is not a control plane`);
    return record;
  }

  /** Adds a step that gives a control plane the record's settings, unless it has them. */
  roll(
    machine: Machine,
    record: ControlPlaneRecord,
    { name, after, createdKey, unhealthyReason, node }: RollOptions,
  ): StepRef | undefined {
    const { builder, localFiles } = this.planning;
    const before = this.recordOf(machine);
    const { regenerate, edited, diff } = this.manifestChanges(machine, record);
    const stale = this.records.has(machine.name) ? [] : this.stalePods(machine);
    const change = builder.recordChange(machine, controlPlaneComponent(machine, record, localFiles));
    this.records.set(machine.name, record);
    const restarts = node?.newKubelet
      ? [...staticPodInputs(record).keys()]
      : [...new Set([...regenerate, ...edited, ...stale])];
    const nodeChanges = node?.changes ?? [];
    if (!change && !node && restarts.length === 0 && unhealthyReason === undefined) return undefined;

    builder.touched.add(machine.name);
    const [from, to] = [before.kubernetes.version, record.kubernetes.version];
    const takesEtcdDown = restarts.includes('etcd') && mayBeNeeded(this.planning, machine, unhealthyReason);
    if (takesEtcdDown) guardEtcdRestart(this.planning, machine);
    const etcdMoves = record.etcd.mode === 'stacked' && before.versions.etcd !== record.versions.etcd;
    const moves = [
      ...(from === to ? [] : [`Kubernetes ${from} → ${to}`]),
      ...(etcdMoves ? [`etcd ${before.versions.etcd} → ${record.versions.etcd}`] : []),
    ];
    const reasons = [
      ...(unhealthyReason ? [unhealthyReason] : []),
      ...(moves.length > 0 ? moves : [change?.reasons ?? [], ...nodeChanges.map((each) => each.reasons)].flat()),
      ...edited.map((pod) => `the manifest of ${pod} was changed by hand or is missing`),
      ...stale.map((pod) => `${pod} runs with other flags than its manifest has`),
    ];
    const roll = {
      ...{ machine, record, change, regenerate, stale, takesEtcdDown, node },
      wasUp: unhealthyReason === undefined,
      renewCertificates: from !== to,
      keys: { hosts: controlPlanesOf(this.planning).map((other) => other.name), mayCreate: createdKey },
      irreversible: this.crossesEtcdMinor(machine, before, record),
    };
    const issuer =
      from !== to && record.etcd.mode === 'dedicated'
        ? this.planning.machines.find((other) => isEtcdMember(this.planning, other))
        : undefined;
    const disturbed = [
      ...new Set([
        ...(restarts.includes('etcd') ? ['kube-apiserver'] : []),
        ...restarts,
        ...nodeChanges.flatMap(disturbances),
      ]),
    ];
    const programs = [
      ...(regenerate.length > 0 ? [kubeadmProgram(machine, to)] : []),
      ...nodeChanges.flatMap((each) => each.programs),
    ];
    return builder.chain(machine.name, {
      name,
      title: `${moves.length > 0 || node?.upgrades ? 'Upgrade' : unhealthyReason ? 'Bring back' : 'Reconfigure'} the control plane`,
      reason: summarise(reasons),
      phase: 'control plane',
      diff: [change?.diff, diff, ...nodeChanges.map((each) => each.diff)].join(''),
      ...(disturbed.length > 0 && { restarts: disturbed }),
      after: [...after, ...builder.fetches(machine, programs)],
      async run(context) {
        if (issuer) await issueEtcdClient(context, machine.name, issuer.name);
        const work = (): Promise<void> => rollControlPlane(context, roll);
        await (node?.drainReason ? releasingOnFailure(context, machine.name, work) : work());
      },
    });
  }

  private stalePods({ name }: Machine): StaticPod[] {
    const found = this.planning.findings.filter(({ host, kind }) => host === name && kind === 'stale-pod');
    return STATIC_PODS.filter((pod) => found.some(({ details }) => details[0] === pod));
  }

  /** A change that an earlier run left unconfirmed may have crossed one too. */
  private crossesEtcdMinor(machine: Machine, before: ControlPlaneRecord, record: ControlPlaneRecord): boolean {
    const confirmed = (machine.facts.confirmedControlPlane ?? before).versions.etcd;
    return (
      record.etcd.mode === 'stacked' &&
      [before.versions.etcd, ...(before === machine.facts.controlPlane ? [confirmed] : [])].some(
        (version) => minorOf(version) !== minorOf(record.versions.etcd),
      )
    );
  }

  private manifestChanges(
    machine: Machine,
    record: ControlPlaneRecord,
  ): { regenerate: StaticPod[]; edited: StaticPod[]; diff: string } {
    const wanted = [...staticPodInputs(record)];
    const planned = this.records.get(machine.name);
    if (planned) {
      const present = staticPodInputs(planned);
      return {
        regenerate: wanted.filter(([pod, inputs]) => present.get(pod) !== inputs).map(([pod]) => pod),
        edited: [],
        diff: '',
      };
    }
    const { manifests } = machine.facts;
    const edited = wanted
      .map(([pod]) => pod)
      .filter((pod) => manifests[pod] && manifests[pod].actual !== manifests[pod].generated);
    return {
      regenerate: wanted
        .filter(([pod, inputs]) => inputsOfManifest(manifests[pod]?.generated ?? '') !== inputs)
        .map(([pod]) => pod),
      edited,
      diff: edited
        .map((pod) =>
          textDiff(`/etc/kubernetes/manifests/${pod}.yaml`, manifests[pod]?.actual, manifests[pod]?.generated ?? ''),
        )
        .join(''),
    };
  }
}
