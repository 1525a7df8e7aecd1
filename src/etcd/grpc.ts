import { connect, type ClientHttp2Session, type IncomingHttpHeaders } from 'node:http2';
import type { Duplex } from 'node:stream';
import { Failure, messageOf } from '../base/errors.js';

const PREFIX_BYTES = 5;
/** gRPC's cancelled, deadline exceeded and unavailable. */
const TRANSIENT_STATUSES = ['1', '4', '14'];
const TRANSIENT_MESSAGES =
  /timed out|leader|unhealthy cluster|in sync with|not enough started|too many (requests|learner)|deadline/;

function framed(message: Uint8Array): Buffer {
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32BE(message.length, 1);
  return Buffer.concat([prefix, message]);
}

/** gRPC calls over a stream that `open` provides; the stock client cannot run through an SSH session. */
export class GrpcConnection {
  private session: Promise<ClientHttp2Session> | undefined;
  private current: ClientHttp2Session | undefined;

  constructor(
    private readonly name: string,
    private readonly open: () => Promise<Duplex>,
  ) {}

  /** Yields each message of the reply. The time-out is for silence, not for the whole call. */
  async *call(path: string, message: Uint8Array, timeoutMs: number): AsyncGenerator<Buffer> {
    const session = await this.connected();
    let verdict: IncomingHttpHeaders = {};
    let buffer = Buffer.alloc(0);
    try {
      const stream = session.request({
        ':method': 'POST',
        ':path': path,
        'content-type': 'application/grpc',
        te: 'trailers',
      });
      for (const event of ['response', 'trailers'])
        stream.on(event, (headers: IncomingHttpHeaders) => (verdict = headers));
      stream.setTimeout(timeoutMs, () => session.destroy(new Error('request timed out')));
      for await (const chunk of stream.end(framed(message))) {
        buffer = Buffer.concat([buffer, chunk as Buffer]);
        while (buffer.length >= PREFIX_BYTES && buffer.length >= PREFIX_BYTES + buffer.readUInt32BE(1)) {
          const end = PREFIX_BYTES + buffer.readUInt32BE(1);
          yield buffer.subarray(PREFIX_BYTES, end);
          buffer = buffer.subarray(end);
        }
      }
    } catch (error) {
      throw this.failure(messageOf(error), !/certificate/.test(messageOf(error)));
    }
    const status = String(verdict['grpc-status'] ?? '14');
    const reason = String(verdict['grpc-message'] ?? 'the connection closed');
    if (status !== '0')
      throw this.failure(reason, TRANSIENT_STATUSES.includes(status) || TRANSIENT_MESSAGES.test(reason));
  }

  close(): void {
    this.current?.destroy();
  }

  private connected(): Promise<ClientHttp2Session> {
    if (this.current && (this.current.destroyed || this.current.closed)) {
      this.current.destroy();
      this.current = this.session = undefined;
    }
    this.session ??= this.open().then(
      (stream) => {
        const session = connect('http://etcd', { createConnection: () => stream });
        // Calls under way fail with the same error, and the next one connects again.
        session.on('error', () => session.destroy()).on('close', () => stream.destroy());
        return (this.current = session);
      },
      (error: unknown) => {
        this.session = undefined;
        throw error;
      },
    );
    return this.session;
  }

  private failure(reason: string, transient: boolean): Failure {
    const code = transient ? 'etcd-unavailable' : 'etcd-refused';
    return new Failure(
      { code, message: `etcd at ${this.name}: ${reason}`, next: 'Run kubewright status to see the health of etcd.' },
      { transient },
    );
  }
}
