import { titleOf } from '../../kube/resources.js';
import type { PlanInputs } from '../../planning/inputs.js';
import type { Loss } from '../../planning/loss.js';
import type { AddonRecord } from './observe.js';
import { holdsData } from './run/objects.js';
import { renamedTo, type Heir } from './run/remove.js';

/** What the removal of an add-on deletes. */
export function addonLosses({ observed }: PlanInputs, record: AddonRecord, heirs: Heir[]): Loss[] {
  const chartObjects = observed.cluster?.addons?.get(record.name)?.chartObjects ?? record.workloads;
  const inherited = new Set(
    heirs.flatMap(({ addon, contents }) =>
      Object.values(contents.manifests)
        .flat()
        .flatMap(({ kind, metadata: { name, namespace } }) =>
          [namespace || addon.namespace, undefined].map((each) => titleOf({ kind, name, namespace: each })),
        ),
    ),
  );
  const fate = `is deleted with the add-on ${record.name}`;
  return [
    ...chartObjects.filter(({ kind }) => kind !== 'Secret' || !renamedTo(record, heirs)),
    ...record.objects.filter((object) => !inherited.has(titleOf(object))),
  ]
    .filter((object) => !holdsData(object))
    .map((object) => ({ kind: 'object', host: null, name: titleOf(object), fate }));
}
