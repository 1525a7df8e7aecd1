import type { ConnectOptions } from '../operations/types.js';
import { interruptible } from './interrupt.js';
import type { ConnectionFlags } from './options.js';
import { clean, stderr } from './output.js';
import { connectOptionsFrom } from './passwords.js';

/** Runs an operation that only looks. Its notices go to standard error, which leaves standard output to the answer. */
export async function inspect<T>(flags: ConnectionFlags, look: (options: ConnectOptions) => Promise<T>): Promise<T> {
  const options = await connectOptionsFrom(flags);
  return interruptible(async (signal) => {
    const answer = await look({
      ...options,
      signal,
      onEvent: (event) => {
        if (event.type === 'notice') stderr.print(clean(event.text));
      },
    });
    // An interrupted look takes hosts for unreachable that are not.
    signal.throwIfAborted();
    return answer;
  });
}
