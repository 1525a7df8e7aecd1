import type { Problem } from '../../base/errors.js';

/** A problem with the setting at `path`, which has yet to be traced to a file and line. */
export interface Finding extends Pick<Problem, 'code' | 'message' | 'host'> {
  path: (string | number)[];
  next: string;
}
