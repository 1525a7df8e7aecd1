import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { execa } from 'execa';
import { beforeEach, describe, expect, it, vi } from 'vitest';
import { artifact, type Arch, type Artifact } from '../../../src/artifacts/catalog.js';
import { packageFile } from '../../../src/base/paths.js';
import { Bundle } from '../../../src/bundle/bundle.js';
import { imageLayout } from '../../../src/bundle/layout.js';
import { BundleStore } from '../../../src/bundle/store.js';
import { tarOf, tarSize, textEntry } from '../../../src/bundle/tar.js';
import { createBundle, verifyBundle, type BundleSummary } from '../../../src/operations/bundle.js';
import { preview } from '../../../src/operations/index.js';
import { contentsOf } from '../../../src/features/images/bundle/contents.js';
import { scratch, serve, sha256, type Routes } from '../artifacts/servers.js';
import { clusterAt, imageOf, imageRoutes, releaseRoutes } from './servers.js';

const FIXTURE = packageFile('test/fixtures/bundle-format-1.tar');
const BOTH: Arch[] = ['amd64', 'arm64'];
const signal = new AbortController().signal;
const quiet = { signal, onProgress: (): void => undefined };
const refusal = (code: string): object => ({ name: 'Refusal', problems: [{ code }] });

beforeEach(() => void vi.stubEnv('KUBEWRIGHT_CACHE_DIR', scratch()));

async function site(): Promise<{ folder: string; routes: Routes; create: () => Promise<BundleSummary> }> {
  const [folder, routes] = [scratch(), {} as Routes];
  const cluster = await clusterAt(folder, (await serve(routes)).url, { artifacts: { images: ['busybox:1'] } });
  const { artifacts, images } = contentsOf(cluster, BOTH, '1.33.4');
  Object.assign(
    routes,
    releaseRoutes(artifacts as Artifact[]),
    ...images.map((name) => imageRoutes(name, imageOf(name, BOTH))),
  );
  const options = { ...quiet, to: join(folder, 'bundle.tar'), architectures: BOTH, from: '1.33.4' };
  return { folder, routes, create: () => createBundle(cluster, options) };
}

describe('bundle create', () => {
  it('gathers both versions for both architectures, in the same bytes each time', async () => {
    const { create } = await site();
    const { file, kubernetes, artifacts, images } = await create();
    expect(kubernetes).toEqual(['1.33.4', '1.34.3']);
    expect(artifacts).toEqual(expect.arrayContaining(['kubelet 1.33.4 arm64', 'kubeadm 1.34.3 amd64']));
    expect(images).toEqual(expect.arrayContaining(['docker.io/library/busybox:1', 'registry.k8s.io/etcd:3.6.11-0']));
    const store = new BundleStore(await Bundle.open(file));
    const [program] = await store.files(artifact('containerd', '2.3.4', 'arm64'), quiet);
    expect(readFileSync(program!.path, 'utf8')).toBe('containerd 2.3.4 arm64');
    const first = sha256(readFileSync(file));
    expect(sha256(readFileSync((await create()).file))).toBe(first);
    expect((await execa('tar', ['-tf', file])).stdout).toMatch(/^bundle.json\nbundle.json.sha256\nblobs\/sha256\//);
  });

  it('leaves an earlier bundle as it was when an image is missing', async () => {
    const { folder, routes, create } = await site();
    writeFileSync(join(folder, 'bundle.tar'), 'earlier');
    delete routes['/v2/library/busybox/manifests/1?ns=docker.io'];
    await expect(create()).rejects.toMatchObject({ problem: { code: 'artifact-not-found' } });
    expect(readFileSync(join(folder, 'bundle.tar'), 'utf8')).toBe('earlier');
    expect(readdirSync(folder).sort()).toEqual(['bundle.tar', 'cluster.yaml']);
  });

  it('refuses a later --from, or a folder that is not there, before any download', async () => {
    const [folder, { url, requests }] = [scratch(), await serve({})];
    const cluster = await clusterAt(folder, url);
    const options = { ...quiet, to: join(folder, 'bundle.tar'), architectures: BOTH };
    await expect(createBundle(cluster, { ...options, from: '1.35.0' })).rejects.toMatchObject(refusal('usage'));
    const to = join(folder, 'absent/bundle.tar');
    await expect(createBundle(cluster, { ...options, to })).rejects.toMatchObject(refusal('bundle-unwritable'));
    expect([requests, existsSync(options.to)]).toEqual([[], false]);
  });
});

describe('a bundle of format 1', () => {
  const whole = readFileSync(FIXTURE);
  const flipped = (at: number): Buffer => Buffer.from(whole).fill(whole[at]! ^ 1, at, at + 1);
  const saved = (bytes: Buffer | string): string => {
    const path = join(scratch(), 'bundle.tar');
    writeFileSync(path, bytes);
    return path;
  };

  it('opens, and gives its files and no others', async () => {
    const store = new BundleStore(await Bundle.open(FIXTURE));
    const [file] = await store.files(artifact('kubeadm', '1.34.3', 'amd64'), quiet);
    expect(readFileSync(file!.path, 'utf8')).toBe('not really kubeadm\n');
    const other = store.files(artifact('kubeadm', '1.34.3', 'arm64'), quiet);
    await expect(other).rejects.toMatchObject({ problem: { code: 'bundle-incomplete' } });
  });

  it('gives its images as an OCI layout under their own names', async () => {
    const bundle = await Bundle.open(FIXTURE);
    const entries = imageLayout(bundle, bundle.index.images);
    const input = await buffer(tarOf(entries));
    expect(input.length).toBe(tarSize(entries));
    const { manifests } = JSON.parse((await execa('tar', ['-xO', 'index.json'], { input })).stdout);
    expect(manifests).toMatchObject([{ annotations: { 'io.containerd.image.name': 'images.example.test/tiny:1' } }]);
  });

  it.each([
    ['a changed file', flipped(whole.indexOf('not really kubeadm'))],
    ['a changed index', flipped(whole.indexOf('1.34.3'))],
    ['a changed header', flipped(whole.lastIndexOf('blobs/sha256/'))],
    ['a missing file', Buffer.concat([whole.subarray(0, whole.lastIndexOf('blobs/sha256/')), Buffer.alloc(1024)])],
    ['a missing end', whole.subarray(0, -1500)],
    ['nothing in it', ''],
    ['other content', Buffer.alloc(4096, 0xff)],
  ])('is refused with %s', async (_what, bytes) => {
    await expect(verifyBundle(saved(bytes))).rejects.toMatchObject(refusal('bundle-damaged'));
  });

  it('is told from one of a later format', async () => {
    const text = '{"format":2}';
    const later = await buffer(tarOf([textEntry('bundle.json', text), textEntry('bundle.json.sha256', sha256(text))]));
    await expect(verifyBundle(saved(later))).rejects.toMatchObject(refusal('bundle-format'));
  });

  it('is found from the cluster file, and checked before any host is asked', async () => {
    const path = saved(flipped(whole.indexOf('not really kubeadm')));
    const hosts = [{ name: 'cp1', roles: ['control-plane'], ssh: { options: { ProxyCommand: 'false' } } }];
    const changes = { hosts, artifacts: { bundle: './bundle.tar' } };
    const cluster = await clusterAt(join(path, '..'), (await serve({})).url, changes);
    await expect(preview(cluster, { action: 'apply' })).rejects.toMatchObject(refusal('bundle-damaged'));
  });
});
