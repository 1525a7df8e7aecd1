import { titleOf } from '../../kube/resources.js';
import type { AddonState, Inputs } from './observe.js';

/** Why each part of an add-on must be applied; a part without reasons is in place. */
export interface Difference {
  chart: string[];
  manifests: string[];
}

const CUT_OFF = 'an earlier run did not finish it';

function chartReasons({ record, release, missing }: AddonState, inputs: Inputs): string[] {
  if (!record?.chart) return ['its chart is not installed'];
  if (record.inputs.chart === undefined) return [CUT_OFF];
  if (!release) return ['its Helm release is gone'];
  const changedOutside = release.number !== record.revision || release.status !== 'deployed';
  return [
    ...(record.inputs.chart === inputs.chart ? [] : ['its chart differs']),
    ...(record.inputs.values === inputs.values ? [] : ['its values differ']),
    ...(changedOutside ? [`someone else made its Helm revision ${release.number}, which is ${release.status}`] : []),
    ...missing.filter((each) => !record.objects.includes(each)).map((each) => `${titleOf(each)} is gone`),
  ];
}

function manifestReasons({ record, missing }: AddonState, inputs: Inputs): string[] {
  if (record?.inputs.manifests === undefined) return [CUT_OFF];
  if (record.inputs.manifests !== inputs.manifests) return ['its manifests differ'];
  return missing.filter((each) => record.objects.includes(each)).map((each) => `${titleOf(each)} is gone`);
}

/** The planner asks this of what it observed, and the step asks again before it acts. */
export function differenceOf(state: AddonState | undefined, inputs: Inputs, hasChart: boolean): Difference {
  const absent = ['not installed'];
  if (!state) return { chart: hasChart ? absent : [], manifests: absent };
  return { chart: hasChart ? chartReasons(state, inputs) : [], manifests: manifestReasons(state, inputs) };
}
