import { Refusal, type Problem } from '../base/errors.js';
import type { Kube } from '../kube/client.js';
import type { KubeObject, Workload } from '../kube/objects.js';
import type { Watched } from './client/informer.js';
import type { Lease } from './election.js';
import { DEFINITION_NAMES } from './resources/crds.js';
import { FORMAT_ANNOTATION, KUBEAN_LEASE, pathIn } from './resources/names.js';
import { FORMAT } from './resources/schema.js';

/** Kubean's operator holds this Lease, in whichever namespace it runs. */
const KUBEAN_LEASES = {
  path: '/apis/coordination.k8s.io/v1/leases',
  query: { fieldSelector: `metadata.name=${KUBEAN_LEASE}` },
};
const CLOCK_ALLOWANCE_MS = 30_000;

function kubeanRunning(sign: string): Problem {
  return {
    code: 'kubean-running',
    message: "Kubean's own operator runs in this cluster, and each operation would run twice.",
    evidence: [sign],
    next: 'Scale its Deployments to zero, and wait a minute. Its resources stay, and are taken over.',
  };
}

function problemsOfLease({ metadata, spec = {} }: Lease): Problem[] {
  const { holderIdentity, renewTime = '', leaseDurationSeconds = 0 } = spec;
  const isHeld =
    holderIdentity && Date.parse(renewTime) + leaseDurationSeconds * 1000 + CLOCK_ALLOWANCE_MS > Date.now();
  return isHeld
    ? [kubeanRunning(`${holderIdentity} holds the Lease ${metadata.namespace ?? ''}/${metadata.name}`)]
    : [];
}

/** For a Kubean that is started later. */
export function kubeanWatch(onSeen: (refusal: Refusal) => void): Watched<Lease> {
  return {
    ...KUBEAN_LEASES,
    onChange(lease) {
      const problems = problemsOfLease(lease);
      if (problems.length > 0) onSeen(new Refusal(problems));
    },
  };
}

/** Kubean's own definitions would drop the status fields that keep an operation from running twice. */
async function definitionProblems(kube: Kube, name: string): Promise<Problem[]> {
  const definition = await kube.get<KubeObject>(`/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${name}`);
  if (definition?.metadata.annotations?.[FORMAT_ANNOTATION] === String(FORMAT)) return [];
  const message = `The definition of ${name} is ${definition ? 'not that of this release' : 'missing'}.`;
  return [{ code: 'definitions-missing', message, next: 'Apply the output of `kubewright operator manifests`.' }];
}

/** Refuses, with every reason, a cluster in which the operator must not start. */
export async function checkReadiness(kube: Kube, namespace: string): Promise<void> {
  const leases = await kube.list<Lease>(KUBEAN_LEASES.path, KUBEAN_LEASES.query);
  const deployments = await kube.list<Workload>(pathIn(namespace, 'deployments'));
  const rivals = deployments.filter(
    ({ spec }) =>
      spec.replicas !== 0 &&
      spec.template.spec.containers.some(({ image }) => /(^|\/)kubean-operator([:@]|$)/.test(image)),
  );
  const problems = [
    ...leases.flatMap(problemsOfLease),
    ...rivals.map(({ metadata }) => kubeanRunning(`The Deployment ${namespace}/${metadata.name} has its image`)),
    ...(await Promise.all(DEFINITION_NAMES.map((name) => definitionProblems(kube, name)))).flat(),
  ];
  if (problems.length > 0) throw new Refusal(problems);
}
