import type { ConnectOptions } from '../operations/types.js';
import { interruptible } from './interrupt.js';
import type { ConnectionFlags, OutputFlags } from './options.js';
import { clean, stderr, stdout } from './output.js';
import { connectOptionsFrom } from './passwords.js';
import { Spinner } from './spinner.js';

/** Runs an operation that only looks. Its notices go to standard error, which leaves standard output to the answer. */
export async function inspect<T>(
  flags: ConnectionFlags & OutputFlags,
  look: (options: ConnectOptions) => Promise<T>,
): Promise<T> {
  const options = await connectOptionsFrom(flags);
  const spinner = new Spinner(stdout);
  if (flags.output !== 'json') spinner.start('Examining the hosts');
  return interruptible(async (signal) => {
    const answer = await look({
      ...options,
      signal,
      onEvent: (event) => {
        spinner.stop();
        if (event.type === 'notice') stderr.print(clean(event.text));
      },
    }).finally(() => spinner.stop());
    // An interrupted look takes hosts for unreachable that are not.
    signal.throwIfAborted();
    return answer;
  });
}
