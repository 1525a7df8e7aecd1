import { Failure, type Problem } from '../base/errors.js';
import { conditionOf, type Condition } from '../kube/objects.js';
import { pathOf, titleOf, type Reference } from '../kube/resources.js';
import { until, type Context } from './context.js';

/** Waits until the API server serves the kind of a CustomResourceDefinition. `blame` says whose fault a refusal is. */
export async function awaitEstablished(
  context: Context,
  reference: Reference,
  blame: Pick<Problem, 'code' | 'next'>,
): Promise<void> {
  let refusal: Condition | undefined;
  const failure = (): Failure =>
    new Failure({
      ...blame,
      message: `The ${titleOf(reference)} is not established: ${refusal?.message ?? 'the API server gives no reason'}.`,
    });
  await until(context, {
    what: `the ${titleOf(reference)}`,
    async check() {
      const crd = await context.kube.get<{ status: { conditions?: Condition[] } }>(pathOf(reference));
      refusal = crd && conditionOf(crd, 'NamesAccepted');
      if (refusal?.status === 'False') throw failure();
      return crd !== undefined && conditionOf(crd, 'Established')?.status === 'True';
    },
    explain: failure,
  });
}
