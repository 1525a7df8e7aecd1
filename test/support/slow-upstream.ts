import { once } from 'node:events';
import { createReadStream, existsSync, readFileSync, statSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { setTimeout as delay } from 'node:timers/promises';
import { execa } from 'execa';
import { blobFile } from '../../src/lab/build/registry-storage.js';

const [REGISTRY, ASSETS] = ['registry.k8s.io', 'release-assets.githubusercontent.com'];
const HOSTS = ['dl.k8s.io', 'github.com', ASSETS, REGISTRY];

/**
 * An HTTPS proxy on loopback that answers for upstream's servers itself, from `files` and `images` in a folder, over
 * one slow line. It connects to nothing, and refuses every other host.
 */
export async function startSlowUpstream(folder: string, megabits: number) {
  const [key, cert] = [join(folder, 'key.pem'), join(folder, 'cert.pem')];
  await execa('openssl', [
    ...['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', '1', '-subj', '/CN=upstream'],
    ...['-keyout', key, '-out', cert, '-addext', `subjectAltName=${HOSTS.map((host) => `DNS:${host}`).join(',')}`],
  ]);
  const sent: { url: string; bytes: number; seconds: number }[] = [];
  const refused: string[] = [];

  let lineFreeAt = 0;
  async function* throttle(chunks: AsyncIterable<Buffer>) {
    for await (const chunk of chunks) {
      lineFreeAt = Math.max(lineFreeAt, Date.now()) + (chunk.length * 8) / (megabits * 1000);
      await delay(lineFreeAt - Date.now());
      yield chunk;
    }
  }

  function fileOf(host: string, path: string) {
    if (host !== REGISTRY) return join(folder, 'files', host === ASSETS ? 'github.com' : host, path);
    const [, repository = '', version = ''] = /^\/v2\/(.+)\/(?:manifests|blobs)\/([^/?]+)/.exec(path) ?? [];
    const images = join(folder, 'images');
    const tag = join(images, 'docker/registry/v2/repositories', repository, '_manifests/tags', version, 'current/link');
    return blobFile(images, existsSync(tag) ? readFileSync(tag, 'utf8') : version);
  }

  async function answer({ headers: { host = '' }, url = '' }: IncomingMessage, response: ServerResponse) {
    if (host === 'github.com') return void response.writeHead(302, { location: `https://${ASSETS}${url}` }).end();
    const file = fileOf(host, url);
    if (!existsSync(file)) return void response.writeHead(404).end();
    const [transfer, began] = [{ url: host + url, bytes: statSync(file).size, seconds: 0 }, Date.now()];
    sent.push(transfer);
    response.writeHead(200, { 'content-length': transfer.bytes });
    await pipeline(createReadStream(file, { highWaterMark: 1 << 17 }), throttle, response);
    transfer.seconds = (Date.now() - began) / 1000;
  }

  const tls = createTlsServer({ key: readFileSync(key), cert: readFileSync(cert) }, (request, response) => {
    answer(request, response).catch((error) => console.error(request.url, error));
  });
  const proxy = createServer().on('connect', ({ url = '' }, socket) => {
    if (HOSTS.includes(url.replace(/:443$/, ''))) {
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      tls.emit('connection', socket);
    } else {
      refused.push(url);
      socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    }
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const env = { HTTPS_PROXY: url, https_proxy: url, NO_PROXY: '', no_proxy: '', NODE_EXTRA_CA_CERTS: cert };
  return { env, sent, refused, close: () => void proxy.close() };
}
