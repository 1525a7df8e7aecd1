import { installsPodNetwork } from '../../cluster/settings.js';
import type { Machine } from '../../components/machine.js';
import type { ClusterState } from '../../observe/observed.js';
import type { After, Planning, StepRef } from '../../planning/builder.js';
import type { PlanInputs } from '../../planning/inputs.js';
import type { ApplyIntent } from '../../planning/intent.js';
import { controlPlanesOf, joiningHostsOf } from '../../planning/members.js';
import { awaitDns } from '../../procedures/core-addons.js';
import { revokeTokens } from '../../procedures/tokens.js';
import { checkRemoval, leavingNodes } from '../phases/host-removal.js';
import { planEtcdJoins, planJoins } from '../phases/joins.js';
import { planHosts } from '../phases/prepare.js';
import { planDueRenewals } from '../renew-certs/renew-certs.js';
import { planReadiness } from './node-readiness.js';
import { planDeadMembers, planPruning, removalOf } from './prune.js';
import type { Rollout } from './rollout-state.js';
import { checkRollout, recordForJoiningHosts, rolloutOf } from './rollout-target.js';
import { kubeadmHostOf, planRollout } from './rollout.js';

function planDnsAndSecrets(rollout: Rollout, cluster: ClusterState, after: After): void {
  const { planning, wide } = rollout;
  const kubeadmHost = kubeadmHostOf(rollout);
  if (!kubeadmHost) return;
  const dns = wide.dnsStep(kubeadmHost, after);
  if (dns === undefined && cluster.dns?.available === 0 && installsPodNetwork(planning.settings)) {
    planning.builder.add(null, {
      name: 'dns-ready',
      title: 'Wait until DNS answers',
      reason: 'no CoreDNS pod is ready',
      phase: 'ready',
      after,
      run: (context) => awaitDns(context, kubeadmHost.machine.name),
    });
  }
  wide.secretsStep(kubeadmHost.record, after);
}

function revokeTokensStep({ builder }: Planning, { tokens }: ClusterState): StepRef | undefined {
  if (tokens.length === 0) return undefined;
  return builder.add(null, {
    name: 'revoke-tokens',
    title: 'Revoke join tokens',
    reason: 'an earlier run left them',
    phase: 'cluster',
    run: (context) => revokeTokens(context, tokens),
  });
}

function joinSourceOf(inputs: PlanInputs): string {
  const serves = ({ name }: Machine): boolean => inputs.observed.hosts.get(name)?.api?.health === 'healthy';
  return controlPlanesOf(inputs).find(serves)?.name ?? '';
}

/** Makes a running cluster match the file: replaces, upgrades, reconfigures, grows and shrinks, in that order. */
export function planConvergence(planning: Planning, intent: ApplyIntent, cluster: ClusterState): void {
  const removal = removalOf(planning, intent);
  const rollout = rolloutOf(planning, new Set(removal.hostRemovals.map(({ observation }) => observation.host.name)));
  const { network } = rollout.wide;
  if (removal.hostRemovals.length > 0) checkRemoval(planning, removal);
  checkRollout(rollout, intent);
  if (planning.builder.problems.length > 0) return;

  const revoked = revokeTokensStep(planning, cluster);
  const record = recordForJoiningHosts(rollout, cluster);
  const prepared = planHosts(planning, record);
  const etcd = planEtcdJoins(planning, prepared, planDeadMembers(planning, removal));
  const renewed = planDueRenewals(planning, [...etcd.after, network.install?.([]), revoked]);
  const rolled = planRollout(rollout, renewed);
  planJoins(planning, {
    machines: joiningHostsOf(planning),
    source: joinSourceOf(planning),
    record,
    etcd,
    after: rolled,
  });
  const routed = [...rolled, ...(network.route?.(leavingNodes(removal), rolled) ?? [])];
  const ready = [...routed, ...planReadiness(planning, routed).values()];
  network.settle?.(ready);
  planDnsAndSecrets(rollout, cluster, ready);
  planPruning(planning, removal, ready);
}
