import { Duplex } from 'node:stream';
import { Failure } from '../base/errors.js';
import { sh } from '../base/shell.js';
import { skipTo, stopChild, type Child } from './process.js';
import type { Shell } from './shell.js';

const DIAL_TIMEOUT_MS = 5000;

/**
 * Copies with plain reads and writes. The cat of the Rust coreutils splices instead, and so holds the lock of sshd's pipe
 * while it waits for the server, which waits for us. Every Debian and Ubuntu has perl.
 */
const COPY = 'binmode STDIN; binmode STDOUT; $| = 1; while (sysread STDIN, $chunk, 65536) { print $chunk or exit }';

function streamOf(child: Child): Duplex {
  const { stdout } = child;
  const { stdin } = child.process;
  const stream = new Duplex({
    read: () => stdout.resume(),
    write: (chunk: Buffer, _encoding, done) => stdin.write(chunk, () => done()),
    final: (done) => stdin.end(done),
    destroy(error, done) {
      stopChild(child);
      done(error);
    },
  });
  stdout.on('data', (chunk: Buffer) => stream.push(chunk) || stdout.pause());
  stdout.on('end', () => stream.push(null));
  return stream;
}

/** A TCP connection made from the host. It needs no port forwarding, which hardened hosts turn off. */
export async function dial(shell: Shell, address: string, port: number): Promise<Duplex> {
  const child = await shell.start(
    sh`exec 3<>/dev/tcp/${address}/${port} || exit 1
        echo connected
        exec 4<&0
        if command -v perl >/dev/null; then copy=(perl -e ${COPY}); else copy=("$(command -v gnucat || echo cat)"); fi
        "\${copy[@]}" <&3 & "\${copy[@]}" <&4 >&3 &
        wait -n
        kill $(jobs -p) 2>/dev/null`,
  );
  const timer = setTimeout(() => stopChild(child), DIAL_TIMEOUT_MS);
  const connected = await skipTo(child, 'connected\n');
  clearTimeout(timer);
  if (!connected) {
    const reason = /connect: (.*)/.exec(child.stderr())?.[1] ?? 'no answer';
    throw new Failure(
      { code: 'port-closed', host: shell.name, message: `${address} port ${port}: ${reason}` },
      { transient: true },
    );
  }
  return streamOf(child);
}
