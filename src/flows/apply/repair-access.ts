import type { Machine } from '../../components/machine.js';
import { causesOf } from '../../diagnosis/causes.js';
import { isNearlyFull } from '../../observe/health-findings.js';
import { summarise, type Planning, type StepRef } from '../../planning/builder.js';
import type { PlanInputs } from '../../planning/inputs.js';
import { controlPlanesOf, membersOf } from '../../planning/members.js';
import { bindAdministrators, freeEtcdSpace, restoreCredentials } from '../../procedures/repair.js';

const PHASE = 'repair';

function lost({ findings }: PlanInputs, { name }: Machine, kind: string): string[] {
  return findings.filter((each) => each.host === name && each.kind === kind).flatMap(({ details }) => details[0] ?? []);
}

function planCredentials(planning: Planning, machine: Machine, after: StepRef | undefined): StepRef | undefined {
  const unfit = lost(planning, machine, 'certificate-unfit');
  const [missing, authorities] = [
    lost(planning, machine, 'credential-missing'),
    lost(planning, machine, 'authority-missing'),
  ];
  const paths = [...missing, ...unfit];
  if (paths.length + authorities.length === 0) return after;
  const has = (other: Machine, path: string): boolean => !lost(planning, other, 'authority-missing').includes(path);
  const controlPlanes = controlPlanesOf(planning);
  const donors = new Map<string, string>();
  for (const path of authorities) {
    const holders = path.endsWith('/pki/ca.crt') ? [...controlPlanes, ...membersOf(planning).nodes] : controlPlanes;
    const donor = holders.find((other) => has(other, path));
    if (donor) donors.set(path, donor.name);
    else {
      const problem = {
        code: 'host-file-missing',
        host: machine.name,
        message: `${path} is missing or damaged, and no other host has it.`,
      };
      const next = 'Put it back from a copy, or run kubewright etcd restore FILE.';
      // Some keep the CA's key off their hosts, and the cluster runs without it.
      (path.endsWith('ca.key') && paths.length === 0 ? planning.builder.warnings : planning.builder.problems).push({
        ...problem,
        next,
      });
    }
  }
  if (paths.length + donors.size === 0) return after;
  const signer = machine.facts.controlPlane ? machine.name : (controlPlanes[0]?.name ?? '');
  return planning.builder.add(machine.name, {
    name: 'credentials',
    title: 'Replace lost certificates and kubeconfigs',
    reason: summarise(
      [...donors.keys(), ...paths].map(
        (path) => `${path} ${unfit.includes(path) ? 'lacks names that it needs' : 'is missing or damaged'}`,
      ),
    ),
    phase: PHASE,
    restarts: ['kubelet'],
    after: [after],
    run: (context) => restoreCredentials(context, { machine, paths, donors, signer }),
  });
}

function planEtcdSpace({ observed: { etcd }, findings, builder, settings }: Planning): void {
  const alarmed = findings.some(({ kind }) => kind === 'etcd-nospace');
  const isRoomy = etcd.members.some(
    (member) => isNearlyFull(member) && !isNearlyFull({ ...member, sizeBytes: member.usedBytes }),
  );
  if (settings.etcd.mode === 'external' || etcd.health !== 'healthy' || !(alarmed || isRoomy)) return;
  // The leader comes last, so that its pause costs at most one election.
  const routes = etcd.members
    .toSorted((left, right) => Number(left.leader) - Number(right.leader))
    .flatMap(({ route, health }) => (health === 'healthy' && route ? route : []));
  builder.add(null, {
    name: 'etcd-space',
    title: alarmed ? 'Compact and defragment etcd, and clear its alarm' : 'Defragment etcd',
    reason: alarmed ? 'it has raised its NOSPACE alarm' : 'its database is near the quota, and partly empty',
    phase: PHASE,
    run: (context) => freeEtcdSpace(context, routes, alarmed),
  });
}

/** Repairs what keeps the cluster from being seen or changed. Gives whether that is needed before anything else. */
export function planAccessRepair(planning: Planning): boolean {
  const { builder, findings, observed } = planning;
  const { nodes } = membersOf(planning);
  const controlPlanes = nodes.filter(({ facts }) => facts.controlPlane);
  // They sign for the workers.
  const signed = controlPlanes.reduce<StepRef | undefined>(
    (after, machine) => planCredentials(planning, machine, after),
    undefined,
  );
  for (const machine of nodes.filter(({ facts }) => !facts.controlPlane)) planCredentials(planning, machine, signed);
  if (controlPlanes.length > 0) planEtcdSpace(planning);
  const [unbound] = causesOf(findings.filter(({ kind }) => kind === 'admin-unbound'));
  const host = controlPlanes.find(({ name }) => observed.hosts.get(name)?.api?.health === 'healthy')?.name;
  if (unbound && host !== undefined) {
    builder.add(host, {
      name: 'bind-administrators',
      title: 'Give administrators their rights back',
      reason: 'the ClusterRoleBinding kubeadm:cluster-admins is gone',
      phase: PHASE,
      after: builder.planned(),
      run: (context) => bindAdministrators(context, host),
    });
  }
  return builder.continueLater('This is repaired first, and the rest is planned afterwards.');
}
