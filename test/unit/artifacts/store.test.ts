import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import type { RequestListener, ServerResponse } from 'node:http';
import { hostname } from 'node:os';
import { dirname } from 'node:path';
import { execa } from 'execa';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { artifact } from '../../../src/artifacts/catalog.js';
import { ArtifactStore, type FilesOptions, type StoreOptions } from '../../../src/artifacts/store.js';
import { packageFile } from '../../../src/base/paths.js';
import { scratch, serve, sha256, tarball, type Routes } from './servers.js';

vi.setConfig({ testTimeout: 60_000 });

const kubeadm = artifact('kubeadm', '1.34.3', 'amd64');
const PATH = '/dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubeadm';
const options: FilesOptions = { signal: new AbortController().signal, onProgress: () => undefined };

function release(content: string, prefix = ''): Routes {
  return { [prefix + PATH]: content, [`${prefix}${PATH}.sha256`]: sha256(content) };
}

function storeFor(mirror: string, more: StoreOptions & { proxy?: { http: string; noProxy?: string[] } } = {}) {
  const store = new ArtifactStore({ artifacts: { mirror }, proxy: more.proxy }, { directory: scratch(), ...more });
  onTestFinished(() => store.close());
  return store;
}

async function contentFrom(store: ArtifactStore): Promise<string> {
  return readFileSync((await store.files(kubeadm, options))[0]!.path, 'utf8');
}

beforeEach(() => {
  for (const name of ['http_proxy', 'https_proxy', 'no_proxy']) vi.stubEnv(name, '').stubEnv(name.toUpperCase(), '');
});
afterEach(() => vi.unstubAllEnvs());

describe('the cache', () => {
  test('many callers of two stores cause one download, and a warm cache causes none', async () => {
    const { url, requests } = await serve(release('binary'));
    const directory = scratch();
    const stores = [storeFor(url, { directory }), storeFor(url, { directory })];
    const all = await Promise.all([...stores, ...stores, ...stores].map(contentFrom));
    expect(new Set(all)).toEqual(new Set(['binary']));
    expect(await storeFor(url, { directory }).files(kubeadm, options)).toMatchObject([{ name: 'kubeadm', size: 6 }]);
    expect(requests).toHaveLength(2);
  });

  test('two processes cause one download', async () => {
    const { url, requests } = await serve(release('binary'));
    const script = `
      import { ArtifactStore } from './dist/artifacts/store.js';
      const store = new ArtifactStore({ artifacts: { mirror: '${url}' } });
      const [file] = await store.files(${JSON.stringify(kubeadm)}, { signal: new AbortController().signal, onProgress() {} });
      await store.close();
      console.log(file.sha256);`;
    const env = { KUBEWRIGHT_CACHE_DIR: scratch() };
    const fetch = () => execa('node', ['--input-type=module', '-e', script], { cwd: packageFile('.'), env });
    expect(await Promise.all([fetch(), fetch()])).toMatchObject(
      Array(2).fill({ stdout: sha256('binary'), stderr: '' }),
    );
    expect(requests).toHaveLength(2);
  });

  test("one mirror's file is not taken for another's", async () => {
    const { url } = await serve({ ...release('first', '/a'), ...release('second', '/b') });
    const directory = scratch();
    expect(await contentFrom(storeFor(`${url}/a`, { directory }))).toBe('first');
    expect(await contentFrom(storeFor(`${url}/b`, { directory }))).toBe('second');
  });

  test.each([(path: string) => writeFileSync(path, 'binarx'), (path: string) => rmSync(path)])(
    "a damaged entry is fetched again, past a dead process's lock",
    async (damage) => {
      const { url } = await serve(release('binary'));
      const directory = scratch();
      const [file] = await storeFor(url, { directory }).files(kubeadm, options);
      damage(file!.path);
      writeFileSync(`${dirname(file!.path)}.lock`, `${spawnSync('true').pid} ${hostname()}`);
      expect(await contentFrom(storeFor(url, { directory }))).toBe('binary');
    },
  );

  test('an archive is unpacked, with progress', async () => {
    const etcd = artifact('etcd', '3.6.5', 'amd64');
    const archive = tarball(['etcd', 'etcdctl'].map((name) => ({ path: `etcd-v3.6.5/${name}`, content: name })));
    const { url } = await serve({
      [etcd.url.replace('https:/', '')]: archive,
      [etcd.checksumUrl.replace('https:/', '')]: `${sha256(archive)}  etcd-v3.6.5-linux-amd64.tar.gz\n`,
    });
    const onProgress = vi.fn();
    const files = await storeFor(url).files(etcd, { ...options, onProgress });
    expect(files.map((file) => file.name)).toEqual(['etcd', 'etcdctl']);
    expect(onProgress).toHaveBeenLastCalledWith(archive.length, archive.length);
  });

  test('a caller that gives up does not end the download for another', async () => {
    const held: ServerResponse[] = [];
    const { url } = await serve({ ...release('binary'), [PATH]: (_, response) => held.push(response) });
    const store = storeFor(url);
    const controller = new AbortController();
    const leaving = store.files(kubeadm, { ...options, signal: controller.signal });
    const staying = contentFrom(store);
    await expect.poll(() => held.length, { timeout: 30_000 }).toBe(1);
    controller.abort();
    await expect(leaving).rejects.toMatchObject({ name: 'AbortError' });
    held[0]!.end('binary');
    expect(await staying).toBe('binary');
  });
});

describe('failures', () => {
  const status =
    (code: number): RequestListener =>
    (_, response) =>
      response.writeHead(code).end();
  const half: RequestListener = (_, response) => response.writeHead(200, { 'content-length': 6 }).write('bin');
  const reset: RequestListener = (_, response) =>
    response.writeHead(200, { 'content-length': 6 }).write('bin', () => response.destroy());

  test.each<[string, string | RequestListener, string, boolean]>([
    ['other content', 'tampered', 'checksum-mismatch', false],
    ['404', status(404), 'artifact-not-found', false],
    ['403', status(403), 'download-failed', false],
    ['429', status(429), 'download-failed', true],
    ['503', status(503), 'download-failed', true],
    ['a reset', reset, 'download-failed', true],
    ['a stall', half, 'download-failed', true],
    ['a redirect loop', (_, response) => response.writeHead(302, { location: PATH }).end(), 'download-failed', false],
  ])('%s leaves nothing behind, shows no password, and can be retried', async (_name, route, code, transient) => {
    const routes = { ...release('binary'), [PATH]: route };
    const { url } = await serve(routes);
    const directory = scratch();
    const store = storeFor(url.replace('//', '//ops:s3cret@'), {
      directory,
      stallMs: route === half ? 1000 : 30_000,
    });
    const error: unknown = await contentFrom(store).catch((caught: unknown) => caught);
    expect(error).toMatchObject({ transient, problem: { code, message: expect.stringContaining(url + PATH) } });
    expect(JSON.stringify(error)).not.toContain('s3cret');
    expect(readdirSync(directory)).toEqual([]);
    routes[PATH] = 'binary';
    expect(await contentFrom(store)).toBe('binary');
  });

  test('a refused connection and a TLS error are permanent', async () => {
    const { url, server } = await serve({});
    const permanent = { transient: false, problem: { code: 'download-failed' } };
    await expect(contentFrom(storeFor(url.replace('http', 'https')))).rejects.toMatchObject(permanent);
    await new Promise((resolve) => server.close(resolve));
    await expect(contentFrom(storeFor(url))).rejects.toMatchObject(permanent);
  });
});

describe('the route', () => {
  test('a password goes to the mirror, and not to where it redirects', async () => {
    const other = await serve({ '/blob': 'binary' });
    const mirror = await serve({
      ...release('binary'),
      [PATH]: (_, response) => response.writeHead(302, { location: `${other.url}/blob` }).end(),
    });
    expect(await contentFrom(storeFor(mirror.url.replace('//', '//ops:p%40ss@')))).toBe('binary');
    expect(mirror.requests[1]?.headers.authorization).toBe(`Basic ${btoa('ops:p@ss')}`);
    expect(other.requests[0]?.headers).not.toHaveProperty('authorization');
  });

  test('the proxy comes from the settings or the environment, with exceptions', async () => {
    const mirror = await serve(release('direct'));
    const proxy = await serve(release('proxied', mirror.url));
    const http = proxy.url.replace('//', '//ops:secret@');
    expect(await contentFrom(storeFor(mirror.url, { proxy: { http } }))).toBe('proxied');
    expect(proxy.requests[0]?.headers['proxy-authorization']).toBe(`Basic ${btoa('ops:secret')}`);
    expect(await contentFrom(storeFor(mirror.url, { proxy: { http, noProxy: ['127.0.0.0/8'] } }))).toBe('direct');
    vi.stubEnv('HTTP_PROXY', proxy.url.replace('http://', ''));
    expect(await contentFrom(storeFor(mirror.url))).toBe('proxied');
    vi.stubEnv('NO_PROXY', 'example.test,127.0.0.1');
    expect(await contentFrom(storeFor(mirror.url))).toBe('direct');
  });

  test('HTTPS asks the proxy for a tunnel, and its 502 is transient', async () => {
    const [mirror, proxy] = [await serve({}), await serve({})];
    proxy.server.on('connect', (_, socket) => socket.end('HTTP/1.1 502 Bad Gateway\r\n\r\n'));
    vi.stubEnv('HTTPS_PROXY', proxy.url);
    await expect(contentFrom(storeFor(mirror.url.replace('http', 'https')))).rejects.toMatchObject({
      transient: true,
      problem: { evidence: [expect.stringContaining('502')] },
    });
  });
});
