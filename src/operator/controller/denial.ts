import { Refusal } from '../../base/errors.js';
import { ApiFailure } from '../../kube/client.js';
import { bounded } from '../job/report.js';

/** An answer that trying again would not change, such as that of a quota or an admission policy. */
export function isDenial(error: unknown): boolean {
  return error instanceof ApiFailure && !error.transient && [400, 403, 413, 422].includes(error.status);
}

/** Throws what may pass, so that it is tried again. */
export function asRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  if (!(error instanceof ApiFailure && isDenial(error))) throw error;
  const next = "Check spec.resources, and the namespace's quotas and policies.";
  return new Refusal([bounded({ ...error.problem, code: 'job-refused', next })]);
}
