import { Failure, Refusal } from '../base/errors.js';
import { INTERRUPTED } from './exit.js';

// Questions go to standard error, so that standard output can be piped or hold JSON.
const streams = { output: process.stderr };

export function canAsk(): boolean {
  return process.stdin.isTTY && process.stderr.isTTY;
}

export async function askYesNo(message: string, signal: AbortSignal): Promise<boolean> {
  const { confirm, isCancel } = await import('@clack/prompts');
  const answer = await confirm({ ...streams, message, initialValue: false, signal });
  if (isCancel(answer)) throw new Failure(INTERRUPTED);
  return answer;
}

/** `otherwise` says how to give the password without a terminal. */
export async function askPassword(message: string, otherwise: string): Promise<string> {
  if (!canAsk()) {
    throw new Refusal([
      { code: 'no-terminal', message: `There is no terminal to ask for the ${message}.`, next: otherwise },
    ]);
  }
  const { password } = await import('@clack/prompts');
  const answer = await password({ ...streams, message });
  if (typeof answer === 'symbol') throw new Failure(INTERRUPTED);
  return answer;
}
