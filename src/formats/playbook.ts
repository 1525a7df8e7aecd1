import { basename } from 'node:path';
import { nearest } from '../base/suggest.js';
import type { Cluster } from '../cluster/cluster.js';
import { selectHosts } from '../cluster/patterns.js';
import type { Intent } from '../planning/intent.js';
import { refusal } from './source.js';

/** The yes-or-no variables that steer a playbook and are no setting of the cluster. */
export const SWITCHES = [
  'skip_confirmation',
  'reset_confirmation',
  'reset_nodes',
  'allow_ungraceful_removal',
  'upgrade_node_confirm',
] as const;

export type Switches = Partial<Record<(typeof SWITCHES)[number], boolean>> & { node?: string };

export const PLAYBOOKS = ['cluster', 'scale', 'upgrade-cluster', 'remove-node', 'reset', 'facts'] as const;

export type Playbook = (typeof PLAYBOOKS)[number];

/** These playbooks drain by force, and the plan names what goes. */
const AS_KUBESPRAY = { allowDataLoss: true };

export interface Request {
  intent: Intent;
  /** False where the playbook itself would stop and ask. */
  confirmed: boolean;
}

/** Takes `playbooks/upgrade_cluster.yml` and `kubernetes_sigs.kubespray.upgrade_cluster` alike. */
export function playbookNamed(path: string): Playbook {
  const name = basename(path)
    .replace(/\.ya?ml$|^kubernetes_sigs\.kubespray\./g, '')
    .replaceAll('_', '-');
  const playbook = PLAYBOOKS.find((each) => each === name);
  if (playbook) return playbook;
  const guess = nearest(name, PLAYBOOKS);
  const next = guess
    ? `Did you mean ${guess}.yml?`
    : `Use one of ${PLAYBOOKS.map((each) => `${each}.yml`).join(', ')}.`;
  throw refusal({ code: 'unknown-playbook', message: `Kubewright has no equal of the playbook ${path}.`, next });
}

function removal(cluster: Cluster, switches: Switches, limit: string | undefined): Request {
  if (!switches.node) {
    const message = 'remove-node.yml needs to be told which hosts to remove.';
    throw refusal({ code: 'missing-key', message, next: 'Add -e node=NAME, or -e node=NAME1,NAME2.' });
  }
  const within = limit === undefined ? undefined : selectHosts(cluster, limit);
  const hosts = [...selectHosts(cluster, switches.node)].filter((name) => within?.has(name) ?? true);
  if (hosts.length === 0) {
    throw refusal({
      code: 'limit-no-match',
      message: 'The limit leaves out every host to remove.',
      next: 'Drop --limit.',
    });
  }
  const keepHosts = switches.reset_nodes === false;
  const force = keepHosts || switches.allow_ungraceful_removal === true;
  return {
    intent: { action: 'remove', hosts, force, ...AS_KUBESPRAY, ...(keepHosts && { keepHosts }) },
    confirmed: switches.skip_confirmation ?? false,
  };
}

function reset({ reset_confirmation: confirmed, skip_confirmation: skipped }: Switches, limit?: string): Request {
  // Kubespray fails in the same two cases.
  if (confirmed === false || (confirmed === undefined && skipped)) {
    const next = 'Add -e reset_confirmation=yes; skip_confirmation alone does not confirm a reset.';
    throw refusal({ code: 'confirmation-needed', message: 'The reset is not confirmed.', next });
  }
  return { intent: { action: 'reset', limit }, confirmed: confirmed ?? false };
}

/** What a Kubespray playbook would do to this cluster. `facts.yml` changes nothing, and so gives undefined. */
export function requestOf(
  playbook: Playbook,
  cluster: Cluster,
  switches: Switches,
  limit?: string,
): Request | undefined {
  if (limit !== undefined) selectHosts(cluster, limit);
  switch (playbook) {
    case 'cluster':
      return { intent: { action: 'apply', only: 'install', limit }, confirmed: true };
    case 'scale':
      return { intent: { action: 'apply', only: 'scale', limit }, confirmed: true };
    case 'upgrade-cluster':
      return {
        intent: { action: 'apply', only: 'upgrade', limit, ...AS_KUBESPRAY },
        confirmed: !switches.upgrade_node_confirm,
      };
    case 'remove-node':
      return removal(cluster, switches, limit);
    case 'reset':
      return reset(switches, limit);
    case 'facts':
      return undefined;
  }
}
