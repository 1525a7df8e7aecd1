import { isIP } from 'node:net';
import { checkServerIdentity, connect, type TLSSocket } from 'node:tls';
import { Failure, messageOf } from '../base/errors.js';
import { dial } from './dial.js';
import type { Shell } from './shell.js';

/** PEM texts. */
export interface Credentials {
  ca?: string;
  cert?: string;
  key?: string;
}

/** A server as one of the hosts reaches it. */
export interface Route {
  shell: Shell;
  address: string;
  port: number;
}

export interface TlsOptions extends Credentials {
  /** The name that the certificate must carry, where that is not the address. */
  name?: string;
  protocol?: string;
}

const HANDSHAKE_TIMEOUT_MS = 8000;

/** A TLS connection that runs from this process, through SSH, to a server. */
export async function dialTls({ shell, address, port }: Route, options: TlsOptions): Promise<TLSSocket> {
  const { ca, cert, key, name = address, protocol } = options;
  const stream = await dial(shell, address, port);
  try {
    const socket = connect({
      socket: stream,
      ca,
      cert,
      key,
      servername: isIP(name) ? undefined : name,
      checkServerIdentity: (_host, certificate) => checkServerIdentity(name, certificate),
      ALPNProtocols: protocol ? [protocol] : undefined,
    });
    socket.once('close', () => stream.destroy());
    const timer = setTimeout(() => socket.destroy(new Error('the TLS handshake timed out')), HANDSHAKE_TIMEOUT_MS);
    await new Promise((resolve, reject) => socket.once('secureConnect', resolve).on('error', reject)).finally(() =>
      clearTimeout(timer),
    );
    return socket;
  } catch (error) {
    stream.destroy();
    const message = `${address} port ${port}: ${messageOf(error)}`;
    const transient = !/certificate|altnames|PEM|key values|DECODER/i.test(message);
    throw new Failure(
      { code: transient ? 'port-closed' : 'tls-failed', host: shell.name, message },
      { transient, cause: error },
    );
  }
}
