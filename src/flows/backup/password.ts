import type { Planning } from '../../planning/builder.js';

/** The password for a step that is being planned. */
export function backupPassword({ builder, localFiles: { backupPassword: password } }: Planning): string | undefined {
  if (typeof password !== 'object') return password;
  if (!builder.problems.includes(password)) builder.problems.push(password);
  return undefined;
}
