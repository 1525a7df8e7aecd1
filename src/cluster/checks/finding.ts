import type { Problem } from '../../base/errors.js';
import type { Settings } from '../settings.js';

/** A problem with the setting at `path`, which has yet to be traced to a file and line. */
export interface Finding extends Pick<Problem, 'code' | 'message' | 'host'> {
  path: (string | number)[];
  next: string;
}

/** For a refusal that rests on a table, which a user may know better. */
export function unlessWaived({ preflight }: Settings, finding: Finding): Finding[] {
  if (preflight?.waive?.includes(finding.code)) return [];
  return [{ ...finding, next: `${finding.next} To go ahead anyway, add ${finding.code} to preflight.waive.` }];
}
