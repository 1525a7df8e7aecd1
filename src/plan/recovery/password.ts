import type { World } from '../world.js';

/** The password for a step that is being planned. */
export function backupPassword({ draft, materials: { backupPassword: password } }: World): string | undefined {
  if (typeof password !== 'object') return password;
  if (!draft.problems.includes(password)) draft.problems.push(password);
  return undefined;
}
