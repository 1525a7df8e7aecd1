import { ETCD_PKI } from '../../cluster/layout.js';
import type { Machine } from '../../components/machine.js';
import type { After, Planning, StepRef } from '../../planning/builder.js';
import type { PlanInputs } from '../../planning/inputs.js';
import { controlPlanesOf, isEtcdMember, membersOf } from '../../planning/members.js';
import {
  certificatesOf,
  describeExpiry,
  dueOn,
  expiryProblems,
  otherRemedy,
} from '../../planning/safety/certificate-expiry.js';
import { foreignHosts } from '../../planning/safety/ownership.js';
import { batchesOf } from '../../planning/upgrade-path.js';
import type { Context } from '../../procedures/context.js';
import * as renewal from '../../procedures/recovery/certificates.js';

const PHASE = 'certificates';
const isEtcds = ({ path }: { path: string }): boolean => path.startsWith(`${ETCD_PKI}/`);

/** The hosts to renew, each with the reason. */
interface Targets {
  nodes: Map<Machine, string>;
  etcdHosts: Map<Machine, string>;
}

function targetsOf(inputs: PlanInputs, all: boolean): Targets {
  const chosen = (machines: Machine[], etcd: boolean): Map<Machine, string> =>
    new Map(
      machines.flatMap((machine) => {
        const first = dueOn(inputs, machine).find((certificate) => isEtcds(certificate) === etcd);
        if (first) return [[machine, describeExpiry(inputs, first)] as const];
        if (!etcd && machine.facts.renewing) return [[machine, 'an earlier renewal stopped half-way'] as const];
        return all ? [[machine, 'asked for'] as const] : [];
      }),
    );
  const { nodes, etcdHosts } = membersOf(inputs);
  return { nodes: chosen(nodes, false), etcdHosts: chosen(etcdHosts, true) };
}

function issueSteps(planning: Planning, { nodes, etcdHosts }: Targets, first: After): After {
  const { builder, settings } = planning;
  const signer = controlPlanesOf(planning)[0]?.name ?? '';
  const etcdSigner = planning.machines.find((machine) => isEtcdMember(planning, machine))?.name;
  if (settings.etcd.mode === 'dedicated' && etcdSigner === undefined && nodes.size > 0) {
    const message = "No etcd host answers, and only they have etcd's CA.";
    builder.problems.push({ code: 'etcd-unavailable', message, next: 'Bring one back.' });
  }
  const step = { phase: PHASE, after: first };
  const core = [...etcdHosts].map(([machine, reason]) =>
    builder.chain(machine.name, {
      ...{ ...step, reason, name: 'renew-etcd', title: 'Renew its etcd certificate' },
      run: (context) => renewal.renewEtcd(context, machine),
    }),
  );
  for (const [machine, reason] of nodes) {
    const issued = builder.chain(machine.name, {
      ...{ ...step, reason, name: 'renew', title: 'Issue new certificates' },
      run: (context) => renewal.issueCertificates(context, { machine, signer, etcdSigner }),
    });
    if (machine.facts.controlPlane) core.push(issued);
  }
  return core;
}

function restartStep({ builder }: Planning, machines: Machine[], name: string, after: After): StepRef {
  const [first] = machines;
  const pods = first?.facts.controlPlane ? ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] : [];
  const alone = machines.length === 1 ? first?.name : undefined;
  const run = async (context: Context): Promise<void> => {
    const times = await Promise.all(machines.map((machine) => renewal.restartWithCertificates(context, machine)));
    for (const [index, machine] of machines.entries())
      await renewal.verifyCertificates(context, machine, times[index] ?? 0);
  };
  const id = builder.add(alone ?? null, {
    name,
    title: `Restart${alone === undefined ? ` ${machines.map((machine) => machine.name).join(', ')}` : ''} with the new certificates`,
    reason:
      alone === undefined ? 'none of them is up, and each may need the others' : 'running programs hold the old ones',
    phase: PHASE,
    restarts: [...pods, 'kubelet'],
    after: [...after, ...machines.flatMap((machine) => builder.tail(machine.name))],
    run,
  });
  for (const machine of machines) builder.gather(machine.name, [id]);
  return id;
}

/** New files everywhere first; then control planes that are down, the others in turn, and workers in batches. */
function planSteps(planning: Planning, targets: Targets, first: After): After {
  const { observed, settings } = planning;
  let after = issueSteps(planning, targets, first);
  const machines = [...targets.nodes.keys()];
  const controlPlanes = machines.filter(({ facts }) => facts.controlPlane);
  const isUp = ({ name }: Machine): boolean => observed.hosts.get(name)?.api?.health === 'healthy';
  const down = controlPlanes.filter((machine) => !isUp(machine));
  for (const group of [...(down.length > 0 ? [down] : []), ...controlPlanes.filter(isUp).map((machine) => [machine])])
    after = [restartStep(planning, group, 'restart', after)];
  const workers = machines.filter(({ facts }) => !facts.controlPlane);
  // Restarting a kubelet moves no pod, so a batch is cut only to limit the harm of one that does not come back.
  for (const batch of batchesOf(workers, settings.upgrade.batch)) {
    const before = after;
    after = batch.map((machine) => restartStep(planning, [machine], 'restart', before));
  }
  return after.length > 0 ? after : first;
}

/** The renewals that an apply owes, and warnings of what else will expire. Gives the steps that end them. */
export function planDueRenewals(planning: Planning, first: After): After {
  const targets = targetsOf(planning, false);
  const renewed = new Set([...targets.nodes.keys(), ...targets.etcdHosts.keys()].map(({ name }) => name));
  const left = certificatesOf(planning).filter((each) => !renewed.has(each.host) || otherRemedy(planning, each));
  planning.builder.warnings.push(...expiryProblems(planning, left));
  return planSteps(planning, targets, first);
}

/** Nothing else can be seen or done while a control plane's certificates are expired. Gives whether they are. */
export function planExpiredCore(planning: Planning): boolean {
  const { nodes, etcdHosts } = membersOf(planning);
  const expired = [...nodes.filter(({ facts }) => facts.controlPlane), ...etcdHosts].some(
    (machine) =>
      dueOn(planning, machine).some(({ notAfter }) => notAfter <= planning.observed.time) ||
      (machine.facts.renewing && planning.observed.hosts.get(machine.name)?.api?.health === 'unhealthy'),
  );
  if (!expired) return false;
  planSteps(planning, targetsOf(planning, false), []);
  planning.builder.continueLater(
    'Certificates have expired. They are renewed first, and the rest is planned afterwards.',
  );
  return true;
}

/** `certs renew`: every host in the limit, whenever its certificates expire. */
export function planRenewal(planning: Planning): void {
  const { builder, hosts } = planning;
  builder.problems.push(...foreignHosts(planning));
  for (const { host, problem, unlisted } of hosts) {
    if (!problem || unlisted || !planning.inLimit(host.name)) continue;
    builder.problems.push({
      ...problem,
      next: `${problem.next ?? ''} To go on without it, add --limit '!${host.name}'.`.trim(),
    });
  }
  if (builder.problems.length > 0) return;
  if (controlPlanesOf(planning).length === 0) {
    const message = 'No control plane of the file answers with a cluster, and only they have its CA.';
    builder.problems.push({ code: 'no-cluster', message, next: 'Run kubewright status.' });
    return;
  }
  const problems = expiryProblems(
    planning,
    certificatesOf(planning).filter((each) => otherRemedy(planning, each)),
  );
  builder.warnings.push(...problems);
  planSteps(planning, targetsOf(planning, true), []);
}
