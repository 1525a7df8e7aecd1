import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { serveMirror } from '../../../src/lab/mirror/server.js';
import { digestOf } from '../../support/oci-archive.js';

type Handler = (request: IncomingMessage, response: ServerResponse) => void;

function originOf(server: Server) {
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A mirror before an upstream on loopback. Without a handler, the test writes upstream's answers piece by piece. */
async function mirror(kind: 'files' | 'registry', handler?: Handler) {
  const root = mkdtempSync(join(tmpdir(), 'kubewright-mirror-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const asked: ServerResponse[] = [];
  const upstream = createServer((request, response) => {
    asked.push(response);
    handler?.(request, response);
  });
  await once(upstream.listen(0, '127.0.0.1'), 'listening');
  const origin = originOf(upstream);
  const places = { folder: join(root, 'files'), drafts: join(root, 'drafts'), accessLog: join(root, 'log') };
  const source = kind === 'files' ? { files: [origin] } : { registry: origin };
  const server = await serveMirror({ address: '127.0.0.1', port: 0, ...places, upstream: source }, () => undefined);
  const base = `${originOf(server)}/${kind === 'files' ? new URL(origin).host : 'v2'}`;
  const get = (path: string, init?: RequestInit) => fetch(`${base}/${path}`, init);
  return {
    asked,
    get,
    /** Gives the client's answer and upstream's, of which only `first` has been sent. */
    async begin(path: string, headers: Record<string, number>, first: string) {
      const [answer, [, sending]] = [get(path), await once(upstream, 'request')];
      (sending as ServerResponse).writeHead(200, headers).write(first);
      return [await answer, sending as ServerResponse] as const;
    },
    kept: () =>
      readdirSync(root, { recursive: true, encoding: 'utf8' }).filter(
        (path) => path !== 'log' && statSync(join(root, path), { throwIfNoEntry: false })?.isFile(),
      ),
  };
}

describe("the lab's file mirror", () => {
  it('streams at once, and fetches once for concurrent, retried and later requests', async () => {
    const { begin, get, asked } = await mirror('files');
    const [first, upstream] = await begin('big', { 'content-length': 10 }, '01234');
    expect(first.headers.get('content-length')).toBe('10');
    const reader = first.body!.getReader();
    expect(Buffer.from((await reader.read()).value!).toString()).toBe('0123');
    await reader.cancel();
    const others = await Promise.all([get('big'), get('big'), get('big', { method: 'HEAD' })]);
    upstream.end('56789');
    expect(await Promise.all(others.map((answer) => answer.text()))).toEqual(['0123456789', '0123456789', '']);
    expect(await (await get('big')).text()).toBe('0123456789');
    expect(asked).toHaveLength(1);
  });

  it.each<Record<string, number>>([{ 'content-length': 10 }, {}])(
    'neither completes nor keeps a cut file with the headers %o',
    async (headers) => {
      const { begin, kept } = await mirror('files');
      const [cut, upstream] = await begin('big', headers, '01234');
      upstream.destroy();
      await expect(cut.text()).rejects.toThrow();
      await expect.poll(kept).toEqual([]);
      const [again, second] = await begin('big', headers, '01234');
      second.end('56789');
      expect(await again.text()).toBe('0123456789');
    },
  );

  it('follows redirects, and tells a missing file from a broken upstream', async () => {
    const { get } = await mirror('files', ({ url }, response) => {
      if (url === '/raw/calico.yaml') response.writeHead(302, { location: '/200' }).end();
      else response.writeHead(Number(url!.slice(1))).end('text');
    });
    expect(await (await get('raw/calico.yaml')).text()).toBe('text');
    const statuses = ['404', '503', '%zz', '..%2f..%2flog'].map(async (path) => (await get(path)).status);
    expect(await Promise.all(statuses)).toEqual([404, 502, 400, 404]);
  });
});

describe("the lab's registry proxy", () => {
  it('asks upstream nothing until a pull, and then gets a token', async () => {
    const manifest = JSON.stringify({ schemaVersion: 2, manifests: [] });
    const { get, asked } = await mirror('registry', ({ url, headers }, response) => {
      if (url!.startsWith('/token')) response.end('{"token":"t"}');
      else if (headers.authorization === 'Bearer t') response.end(manifest);
      else response.writeHead(401, { 'www-authenticate': `Bearer realm="http://${headers.host}/token"` }).end();
    });
    expect((await get('')).status).toBe(200);
    expect(asked).toEqual([]);
    const { headers } = await get('calico/node/manifests/v1?ns=quay.io', { method: 'HEAD' });
    expect(Object.fromEntries(headers)).toMatchObject({
      'content-type': 'application/vnd.oci.image.index.v1+json',
      'content-length': String(manifest.length),
      'docker-content-digest': digestOf(manifest),
    });
    expect(await (await get('calico/node/manifests/v1')).text()).toBe(manifest);
    expect(asked).toHaveLength(3);
    expect((await get(`calico/node/manifests/${digestOf('other')}`)).status).toBe(502);
  });

  it('completes and keeps a blob only if it matches its digest', async () => {
    const { begin, kept } = await mirror('registry');
    const path = `pause/blobs/${digestOf('right')}`;
    const [bad, first] = await begin(path, { 'content-length': 5 }, 'wro');
    first.end('ng');
    await expect(bad.text()).rejects.toThrow();
    await expect.poll(kept).toEqual([]);
    const [good, second] = await begin(path, {}, 'rig');
    second.end('ht');
    expect(await good.text()).toBe('right');
    expect(kept()).toHaveLength(1);
  });
});
