import { closeSync } from 'node:fs';
import { isatty } from 'node:tty';

/** Lets the process go on to a normal end after its terminal is closed. */
export function outliveTerminal(onHangUp: () => void): void {
  const terminals = [0, 1, 2].filter((descriptor) => isatty(descriptor));
  process.on('SIGHUP', onHangUp);
  process.once('exit', () => {
    // Node.js 20 aborts at exit when it cannot restore a terminal's modes, but passes over closed descriptors.
    for (const descriptor of terminals) if (!isatty(descriptor)) closeSync(descriptor);
  });
}
