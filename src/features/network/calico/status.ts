import type { Problem } from '../../../base/errors.js';
import type { PlanInputs } from '../../../planning/inputs.js';
import { isReflector, isUnconfirmed, isUp } from './sessions.js';

const next = 'Run kubewright apply, which repairs it or shows the cause.';

/** What `status` says of Calico. */
export function calicoProblems({ observed: { cluster } }: PlanInputs): Problem[] {
  if (!cluster) return [];
  const unhealthy = (message: string, host?: string): Problem => ({ code: 'calico-unhealthy', host, message, next });
  const { calico } = cluster;
  if (calico?.nodeImage === undefined) return [unhealthy('Calico is not installed.')];
  const up = [...cluster.nodes.values()].filter(isUp);
  const unrouted = !calico.mesh && [...cluster.nodes.values()].some(isReflector) && !up.some(isReflector);
  return [
    ...(unrouted
      ? [{ ...unhealthy('No route reflector is up, and the mesh is off.'), next: 'Bring one back, or name another.' }]
      : []),
    ...(calico.finished ? [] : [unhealthy(`The rollout of Calico ${calico.record.version} has not finished.`)]),
    ...(calico.controllers ? [] : [unhealthy('No pod of calico-kube-controllers is ready.')]),
    ...(calico.record.options.typhaReplicas && !calico.typha?.available
      ? [unhealthy('No pod of calico-typha is ready.')]
      : []),
    ...up.flatMap((node) => {
      const { name } = node;
      if (!calico.readyOn.has(name)) return unhealthy(`Calico is not ready on ${name}.`, name);
      return isUnconfirmed(node)
        ? unhealthy(`The BGP sessions of ${name} were not seen after its role changed.`, name)
        : [];
    }),
  ];
}
