import { readFileSync, writeFileSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { execa } from 'execa';
import { Agent, request } from 'undici';
import { describe, expect, it, onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import type { Arch } from '../../../src/artifacts/catalog.js';
import type { BundledImage } from '../../../src/bundle/format.js';
import { pullImage } from '../../../src/bundle/pull.js';
import { parseReference } from '../../../src/bundle/reference.js';
import { Registries } from '../../../src/bundle/registries.js';
import type { RegistrySpec } from '../../../src/cluster/schema.js';
import { BuildCache } from '../../../src/lab/build/cache.js';
import { tools } from '../../../src/lab/build/packages.js';
import { installPrerequisites } from '../../../src/lab/prerequisites.js';
import { scratch, serve, sha256, type Routes } from '../artifacts/servers.js';
import { digestOf, imageOf, imageRoutes, type Image } from './servers.js';

const NAME = 'images.example.test/shop/web:1';
const BOTH: Arch[] = ['amd64', 'arm64'];
const web = imageOf('web', BOTH);
const LOGIN = { username: 'ops', password: 'open sesame' };
const BASIC = `Basic ${Buffer.from('ops:open sesame').toString('base64')}`;

async function pull(spec: RegistrySpec, { name = NAME, arches = BOTH, proxy = '' } = {}): Promise<BundledImage[]> {
  const artifacts = { registries: { [parseReference(name).registry]: spec } };
  const registries = new Registries({ artifacts, proxy: proxy ? { http: proxy } : undefined });
  const options = { directory: scratch(), sources: new Map<string, string>(), signal: new AbortController().signal };
  const images = await pullImage(registries, name, arches, options).finally(() => registries.close());
  for (const [hash, path] of options.sources) expect(sha256(readFileSync(path))).toBe(hash);
  return images;
}

const failing = (code: string): object => ({ problem: { code } });

it.each([
  ['busybox', 'docker.io/library/busybox:latest'],
  ['index.docker.io/team/app:1', 'docker.io/team/app:1'],
  ['localhost:5000/app', 'localhost:5000/app:latest'],
  [`quay.io/a/b:1@${digestOf('')}`, `quay.io/a/b@${digestOf('')}`],
])('spells %s as containerd does', (written, name) => {
  expect(parseReference(written).name).toBe(name);
});

describe('pulling an image', () => {
  it('takes only the wanted architecture, from the first mirror that has it', async () => {
    const [empty, full] = [await serve({}), await serve(imageRoutes(NAME, web))];
    const images = await pull({ mirrors: [empty.url, full.url] }, { arches: ['arm64'] });
    expect(images).toMatchObject([{ name: NAME, arch: 'arm64', blobs: { length: 3 } }]);
    expect(full.requests.map(({ url }) => url).join()).not.toContain(digestOf('web for amd64'));
  });

  it.each([[['amd64']], [['amd64', 's390x']]])('refuses one that is built only for %s', async (arches) => {
    const { url } = await serve(imageRoutes(NAME, imageOf('web', arches)));
    await expect(pull({ mirrors: [url] })).rejects.toMatchObject(failing('image-invalid'));
  });

  it.each([
    ['layer', { blobs: { ...web.blobs, [digestOf('web for arm64')]: 'web for arm65' } }],
    ['manifest', { manifests: { ...web.manifests, [Object.keys(web.manifests)[0]!]: '{}' } }],
  ])('refuses a %s that differs from its digest', async (_part, changes) => {
    const { url } = await serve(imageRoutes(NAME, { ...web, ...changes }));
    await expect(pull({ mirrors: [url] })).rejects.toMatchObject(failing('checksum-mismatch'));
  });

  it('logs in for a token, renews one that has expired, and shows neither to a blob store', async () => {
    const routes = imageRoutes(NAME, web);
    const store = await serve(routes);
    let token = 0;
    const issuer = await serve({
      '/token?service=hub&scope=repository%3Ashop%2Fweb%3Apull': ({ headers }, response) =>
        headers.authorization === BASIC ? response.end(`{"token":"t${token}"}`) : response.writeHead(401).end(),
    });
    const guarded: RequestListener = ({ url = '', headers }, response) => {
      if (headers.authorization !== `Bearer t${token}`)
        return response
          .writeHead(401, { 'www-authenticate': `Bearer realm="${issuer.url}/token",service="hub"` })
          .end();
      if (url.includes('/manifests/1')) token += 1;
      return response.writeHead(307, { location: store.url + url }).end();
    };
    const { url } = await serve(Object.fromEntries(Object.keys(routes).map((path) => [path, guarded])));
    expect(await pull({ mirrors: [url], ...LOGIN })).toHaveLength(2);
    expect(issuer.requests).toHaveLength(2);
    expect(store.requests.filter(({ headers }) => headers.authorization)).toEqual([]);
    await expect(pull({ mirrors: [url] })).rejects.toMatchObject(failing('registry-denied'));
  });

  it('goes through the proxy', async () => {
    const mirror = await serve({});
    const routes: Routes = {};
    for (const [path, body] of Object.entries(imageRoutes(NAME, web))) routes[mirror.url + path] = body;
    const proxy = await serve(routes);
    const exempt = { no_proxy: process.env.no_proxy ?? '', NO_PROXY: process.env.NO_PROXY ?? '' };
    onTestFinished(() => void Object.assign(process.env, exempt));
    Object.assign(process.env, { no_proxy: '', NO_PROXY: '' });
    expect(await pull({ mirrors: [mirror.url] }, { proxy: proxy.url })).toHaveLength(2);
    expect(mirror.requests).toEqual([]);
  });
});

/** Debian's registry, behind a login and a certificate that only `caFile` vouches for. */
async function realRegistry(): Promise<{ host: string; caFile: string }> {
  const folder = scratch();
  const [caFile, key, users, config] = ['ca.crt', 'ca.key', 'users', 'config.yaml'].map((name) => join(folder, name));
  const subject = ['-subj', '/CN=registry', '-addext', 'subjectAltName=IP:127.0.0.1'];
  await execa('openssl', [
    'req',
    '-x509',
    '-newkey',
    'rsa:2048',
    '-nodes',
    '-keyout',
    key!,
    '-out',
    caFile!,
    ...subject,
  ]);
  // The bcrypt hash of LOGIN's password.
  writeFileSync(users!, 'ops:$2b$04$abcdefghijklmnopqrstuu/LVz6MZlItEy42I2juLihZ66HnQx/cy\n');
  const { server } = await serve({});
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  await new Promise((resolve) => server.close(resolve));
  const settings = {
    version: 0.1,
    storage: { filesystem: { rootdirectory: folder } },
    http: { addr: host, tls: { certificate: caFile, key } },
    auth: { htpasswd: { realm: 'test', path: users } },
  };
  writeFileSync(config!, stringify(settings));
  await installPrerequisites(console.log);
  const program = join(await tools(new BuildCache(console.log)), 'usr/bin/docker-registry');
  const child = execa(program, ['serve', config!], { reject: false });
  onTestFinished(async () => void (child.kill() && (await child)));
  let log = '';
  child.stderr.on('data', (chunk: Buffer) => (log += chunk.toString()));
  await expect.poll(() => log, { timeout: 30_000 }).toContain('listening on');
  return { host, caFile: caFile! };
}

async function push(host: string, caFile: string, { blobs, manifests, top }: Image): Promise<void> {
  const dispatcher = new Agent({ connect: { ca: readFileSync(caFile) } });
  onTestFinished(() => dispatcher.close());
  const send = async (method: string, url: string, body = '', type = 'application/octet-stream'): Promise<string> => {
    const answer = await request(url, {
      dispatcher,
      method,
      body,
      headers: { authorization: BASIC, 'content-type': type },
    });
    expect(answer.statusCode, await answer.body.text()).toBeLessThan(300);
    return String(answer.headers.location);
  };
  const base = `https://${host}/v2/shop/web`;
  for (const [digest, body] of Object.entries(blobs))
    await send('PUT', `${await send('POST', `${base}/blobs/uploads/`)}&digest=${digest}`, body);
  for (const [version, body] of [...Object.entries(manifests), ['1', top] as const])
    await send('PUT', `${base}/manifests/${version}`, body, JSON.parse(body).mediaType);
}

it.skipIf(process.getuid?.() !== 0)(
  'pulls from a real registry with a login and a private CA',
  async () => {
    const { host, caFile } = await realRegistry();
    await push(host, caFile, web);
    const name = `${host}/shop/web:1`;
    expect((await pull({ caFile, ...LOGIN }, { name })).map(({ arch }) => arch)).toEqual(BOTH);
    const pinned = `${host}/shop/web@${digestOf(web.top)}`;
    expect(await pull({ insecure: true, ...LOGIN }, { name: pinned })).toMatchObject([
      { name: pinned },
      { name: pinned },
    ]);
    await expect(pull(LOGIN, { name })).rejects.toMatchObject({ problem: { next: expect.stringContaining('caFile') } });
    await expect(pull({ caFile, ...LOGIN, password: 'wrong' }, { name })).rejects.toMatchObject(
      failing('registry-denied'),
    );
  },
  600_000,
);
