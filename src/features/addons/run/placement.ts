import { taintText } from '../../../components/labels-and-taints.js';
import type { Taint } from '../../../kube/objects.js';
import type { Placement, Requirement } from '../../../kube/workloads.js';
import type { NodeState } from '../../../observe/observed.js';

export type Candidate = Pick<NodeState, 'name' | 'labels' | 'taints'>;

export interface Obstacle {
  cause: string;
  evidence: string[];
  next: string;
}

/** Taints that Kubernetes and network plugins set for a while, and lift by themselves. */
const PASSING = /^node\.(cloudprovider\.)?kubernetes\.io\/|not-ready|startup/;

function holds({ key, operator, values = [] }: Requirement, labels: Record<string, string>): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  if (value === undefined) return operator === 'NotIn' || operator === 'DoesNotExist';
  if (operator === 'Gt') return Number(value) > Number(values[0]);
  if (operator === 'Lt') return Number(value) < Number(values[0]);
  return operator === 'Exists' || (operator !== 'DoesNotExist' && values.includes(value) === (operator === 'In'));
}

function requirementText({ key, operator, values = [] }: Requirement): string {
  if (operator === 'In' && values.length === 1) return `${key}=${values.join()}`;
  return operator === 'Exists' ? key : `${key} ${operator}${values.length > 0 ? ` (${values.join(', ')})` : ''}`;
}

function tolerates({ tolerations = [] }: Placement, taint: Taint): boolean {
  return tolerations.some(
    ({ key, operator, value = '', effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || value === (taint.value ?? '')),
  );
}

/** A node fits if it meets all the requirements of any one list. */
function alternativesOf({ nodeSelector = {}, affinity }: Placement): Requirement[][] {
  const selector = Object.entries(nodeSelector).map(([key, value]) => ({ key, operator: 'In', values: [value] }));
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [{}];
  return terms.map(({ matchExpressions = [], matchFields = [] }) => [...selector, ...matchExpressions, ...matchFields]);
}

/** Charts often ship a DaemonSet for Windows beside that for Linux. */
export function isForWindows({ nodeSelector }: Placement): boolean {
  return nodeSelector?.['kubernetes.io/os'] === 'windows';
}

/** Why no node will ever take such a pod, if that is so. */
export function obstacleFor(placement: Placement, nodes: Candidate[]): Obstacle | undefined {
  const alternatives = alternativesOf(placement);
  const matching = nodes.filter(({ name, labels }) =>
    alternatives.some((all) => all.every((each) => holds(each, { ...labels, 'metadata.name': name }))),
  );
  if (matching.length === 0) {
    const selector = alternatives.map((all) => all.map(requirementText).join(', ')).join(' or ');
    const evidence = [...new Set(alternatives.flat().map(({ key }) => key))].map((key) => {
      const values = [...new Set(nodes.flatMap(({ labels }) => labels[key] ?? []))].slice(0, 5);
      return values.length > 0 ? `nodes have ${key}: ${values.join(', ')}` : `no node has the label ${key}`;
    });
    const next = "Give a host that label, or change the add-on's selector, then run the same command.";
    return { cause: `no node matches its selector ${selector}`, evidence, next };
  }
  const blocked = matching.map(({ name, taints }) => ({
    name,
    taints: taints
      .filter(
        (taint) => taint.effect !== 'PreferNoSchedule' && !PASSING.test(taint.key) && !tolerates(placement, taint),
      )
      .map(taintText),
  }));
  if (blocked.some(({ taints }) => taints.length === 0)) return undefined;
  const named = [...new Set(blocked.flatMap(({ taints }) => taints))].slice(0, 3).join(' or ');
  return {
    cause: `every node that it may use has the taint ${named}, which it does not tolerate`,
    evidence: blocked.slice(0, 4).map(({ name, taints }) => `${name}: ${taints.join(', ')}`),
    next: 'Give the add-on a toleration, or add a worker without the taint, then run the same command.',
  };
}
