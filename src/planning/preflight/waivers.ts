import type { Problem } from '../../base/errors.js';
import type { Settings } from '../../cluster/settings.js';

export function waivable(problems: Problem[], { preflight }: Settings): Problem[] {
  return problems
    .filter(({ code }) => !preflight?.waive?.includes(code))
    .map((problem) => ({
      ...problem,
      next: `${problem.next ?? ''} To go ahead anyway, add ${problem.code} to preflight.waive.`,
    }));
}
