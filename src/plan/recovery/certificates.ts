import { ETCD_PKI } from '../../cluster/layout.js';
import type { Machine } from '../../components/machine.js';
import type { Context } from '../../procedures/context.js';
import * as renewal from '../../procedures/recovery/certificates.js';
import type { After } from '../draft.js';
import { foreignHosts } from '../ownership.js';
import { batchesOf } from '../stages.js';
import { controlPlanesOf, isEtcdMember, membersOf, type World } from '../world.js';
import { certificatesOf, describeExpiry, dueOn, expiryProblems, otherRemedy } from './expiry.js';

const PHASE = 'certificates';
const isEtcds = ({ path }: { path: string }): boolean => path.startsWith(`${ETCD_PKI}/`);

/** The hosts to renew, each with the reason. */
interface Targets {
  nodes: Map<Machine, string>;
  etcdHosts: Map<Machine, string>;
}

function targetsOf(world: World, all: boolean): Targets {
  const chosen = (machines: Machine[], etcd: boolean): Map<Machine, string> =>
    new Map(
      machines.flatMap((machine) => {
        const first = dueOn(world, machine).find((certificate) => isEtcds(certificate) === etcd);
        if (first) return [[machine, describeExpiry(world, first)] as const];
        if (!etcd && machine.facts.renewing) return [[machine, 'an earlier renewal stopped half-way'] as const];
        return all ? [[machine, 'asked for'] as const] : [];
      }),
    );
  const { nodes, etcdHosts } = membersOf(world);
  return { nodes: chosen(nodes, false), etcdHosts: chosen(etcdHosts, true) };
}

function issueSteps(world: World, { nodes, etcdHosts }: Targets, first: After): After {
  const { draft, settings } = world;
  const signer = controlPlanesOf(world)[0]?.name ?? '';
  const etcdSigner = world.machines.find((machine) => isEtcdMember(world, machine))?.name;
  if (settings.etcd.mode === 'dedicated' && etcdSigner === undefined && nodes.size > 0) {
    const message = "No etcd host answers, and only they have etcd's CA.";
    draft.problems.push({ code: 'etcd-unavailable', message, next: 'Bring one back.' });
  }
  const step = { phase: PHASE, after: first };
  const core = [...etcdHosts].map(([machine, reason]) =>
    draft.chain(machine.name, {
      ...{ ...step, reason, name: 'renew-etcd', title: 'Renew its etcd certificate' },
      run: (context) => renewal.renewEtcd(context, machine),
    }),
  );
  for (const [machine, reason] of nodes) {
    const issued = draft.chain(machine.name, {
      ...{ ...step, reason, name: 'renew', title: 'Issue new certificates' },
      run: (context) => renewal.issueCertificates(context, { machine, signer, etcdSigner }),
    });
    if (machine.facts.controlPlane) core.push(issued);
  }
  return core;
}

function restartStep({ draft }: World, machines: Machine[], name: string, after: After): string {
  const [first] = machines;
  const pods = first?.facts.controlPlane ? ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] : [];
  const alone = machines.length === 1 ? first?.name : undefined;
  const run = async (context: Context): Promise<void> => {
    const times = await Promise.all(machines.map((machine) => renewal.restartWithCertificates(context, machine)));
    for (const [index, machine] of machines.entries())
      await renewal.verifyCertificates(context, machine, times[index] ?? 0);
  };
  const id = draft.add(alone ?? null, {
    name,
    title: `Restart${alone === undefined ? ` ${machines.map((machine) => machine.name).join(', ')}` : ''} with the new certificates`,
    reason:
      alone === undefined ? 'none of them is up, and each may need the others' : 'running programs hold the old ones',
    phase: PHASE,
    restarts: [...pods, 'kubelet'],
    after: [...after, ...machines.flatMap((machine) => draft.tail(machine.name))],
    run,
  });
  for (const machine of machines) draft.gather(machine.name, [id]);
  return id;
}

/** New files everywhere first; then control planes that are down, the others in turn, and workers in batches. */
function planSteps(world: World, targets: Targets, first: After): After {
  const { observed, settings } = world;
  let after = issueSteps(world, targets, first);
  const machines = [...targets.nodes.keys()];
  const controlPlanes = machines.filter(({ facts }) => facts.controlPlane);
  const isUp = ({ name }: Machine): boolean => observed.hosts.get(name)?.api?.health === 'healthy';
  const down = controlPlanes.filter((machine) => !isUp(machine));
  for (const group of [...(down.length > 0 ? [down] : []), ...controlPlanes.filter(isUp).map((machine) => [machine])])
    after = [restartStep(world, group, 'restart', after)];
  const workers = machines.filter(({ facts }) => !facts.controlPlane);
  // Restarting a kubelet moves no pod, so a batch is cut only to limit the harm of one that does not come back.
  for (const batch of batchesOf(workers, settings.upgrade.batch)) {
    const before = after;
    after = batch.map((machine) => restartStep(world, [machine], 'restart', before));
  }
  return after.length > 0 ? after : first;
}

/** The renewals that an apply owes, and warnings of what else will expire. Gives the steps that end them. */
export function planDueRenewals(world: World, first: After): After {
  const targets = targetsOf(world, false);
  const renewed = new Set([...targets.nodes.keys(), ...targets.etcdHosts.keys()].map(({ name }) => name));
  const left = certificatesOf(world).filter((each) => !renewed.has(each.host) || otherRemedy(world, each));
  world.draft.warnings.push(...expiryProblems(world, left));
  return planSteps(world, targets, first);
}

/** Nothing else can be seen or done while a control plane's certificates are expired. Gives whether they are. */
export function planExpiredCore(world: World): boolean {
  const { nodes, etcdHosts } = membersOf(world);
  const expired = [...nodes.filter(({ facts }) => facts.controlPlane), ...etcdHosts].some(
    (machine) =>
      dueOn(world, machine).some(({ notAfter }) => notAfter <= world.observed.time) ||
      (machine.facts.renewing && world.observed.hosts.get(machine.name)?.api?.health === 'unhealthy'),
  );
  if (!expired) return false;
  planSteps(world, targetsOf(world, false), []);
  world.draft.continues = true;
  world.draft.warnings.push({
    code: 'plan-continues',
    message: 'Certificates have expired. They are renewed first, and the rest is planned afterwards.',
  });
  return true;
}

/** `certs renew`: every host in the limit, whenever its certificates expire. */
export function planRenewal(world: World): void {
  const { draft, hosts } = world;
  draft.problems.push(...foreignHosts(world));
  for (const { host, problem, stray } of hosts) {
    if (!problem || stray || !world.inLimit(host.name)) continue;
    draft.problems.push({
      ...problem,
      next: `${problem.next ?? ''} To go on without it, add --limit '!${host.name}'.`.trim(),
    });
  }
  if (draft.problems.length > 0) return;
  if (controlPlanesOf(world).length === 0) {
    const message = 'No control plane of the file answers with a cluster, and only they have its CA.';
    draft.problems.push({ code: 'no-cluster', message, next: 'Run kubewright status.' });
    return;
  }
  const problems = expiryProblems(
    world,
    certificatesOf(world).filter((each) => otherRemedy(world, each)),
  );
  draft.warnings.push(...problems);
  planSteps(world, targetsOf(world, true), []);
}
