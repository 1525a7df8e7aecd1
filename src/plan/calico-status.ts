import type { Problem } from '../base/errors.js';
import { isReflector, isUp } from '../components/calico/sessions.js';
import type { World } from './world.js';

const next = 'Run kubewright apply, which mends it or shows the cause.';

/** What `status` says of Calico. */
export function calicoAilments({ observed: { cluster }, settings }: World): Problem[] {
  if (!cluster || settings.network.plugin !== 'calico') return [];
  const ailment = (message: string, host?: string): Problem => ({ code: 'calico-unhealthy', host, message, next });
  const { calico } = cluster;
  if (calico?.nodeImage === undefined) return [ailment('Calico is not installed.')];
  const up = [...cluster.nodes.values()].filter(isUp);
  const unrouted = !calico.mesh && [...cluster.nodes.values()].some(isReflector) && !up.some(isReflector);
  return [
    ...(unrouted
      ? [{ ...ailment('No route reflector is up, and the mesh is off.'), next: 'Bring one back, or name another.' }]
      : []),
    ...(calico.finished ? [] : [ailment(`The rollout of Calico ${calico.record.version} has not finished.`)]),
    ...(calico.controllers ? [] : [ailment('No pod of calico-kube-controllers is ready.')]),
    ...(calico.record.options.typhaReplicas && !calico.typha?.available
      ? [ailment('No pod of calico-typha is ready.')]
      : []),
    ...up.flatMap(({ name, calico: node }) => {
      if (!calico.readyOn.has(name)) return ailment(`Calico is not ready on ${name}.`, name);
      return node?.unconfirmed
        ? ailment(`The BGP sessions of ${name} were not seen after its role changed.`, name)
        : [];
    }),
  ];
}
