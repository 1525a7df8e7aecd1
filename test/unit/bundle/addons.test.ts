import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { create as createTar } from 'tar';
import { expect, it, vi } from 'vitest';
import { stringify } from 'yaml';
import type { Artifact } from '../../../src/artifacts/catalog.js';
import { Bundle } from '../../../src/bundle/bundle.js';
import type { Cluster } from '../../../src/cluster/cluster.js';
import { settingsOf } from '../../../src/cluster/settings.js';
import { helmArtifact } from '../../../src/features/addons/artifacts.js';
import { readAddons } from '../../../src/features/addons/contents.js';
import { imageUsesIn } from '../../../src/features/addons/workload-images.js';
import { HELM_VERSION, helmProgram } from '../../../src/lab/build/addons.js';
import { BuildCache } from '../../../src/lab/build/cache.js';
import { createBundle } from '../../../src/operations/bundle.js';
import { contentsOf } from '../../../src/features/images/bundle/contents.js';
import type { Plan } from '../../../src/planning/plan.js';
import { scratch, serve, sha256, type Routes } from '../artifacts/servers.js';
import { before, codes, stepOf } from '../planning/reading.js';
import { hostNamed, Site } from '../planning/site.js';
import { clusterAt, imageOf, imageRoutes, releaseRoutes } from './servers.js';

const podOf = (container: object): object => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'pod' },
  spec: { containers: [container] },
});

it('finds the images that an operator is told of', () => {
  const env = [
    { name: 'CSI_IMAGE', value: 'team/csi:2' },
    { name: 'IMAGE', value: 'not/tagged' },
  ];
  const operator = podOf({ image: 'team/operator:1', args: ['--engine-image', 'team/engine:3'], env });
  const helper = { kind: 'ConfigMap', data: { 'pod.yaml': stringify(podOf({ image: 'busybox:1' })) } };
  const found = imageUsesIn([operator, helper]).map(({ image }) => image);
  expect(found).toEqual(['team/operator:1', 'team/engine:3', 'team/csi:2', 'busybox:1']);
});

it.skipIf(process.getuid?.() !== 0 || process.arch !== 'x64')(
  'bundles what a real Helm renders, and plans from it',
  async () => {
    const helm = await helmProgram(new BuildCache(console.log));
    const [folder, routes] = [scratch(), {} as Routes];
    vi.stubEnv('KUBEWRIGHT_CACHE_DIR', scratch());
    const { url } = await serve(routes);
    mkdirSync(join(folder, 'shop/templates'), { recursive: true });
    writeFileSync(join(folder, 'shop/Chart.yaml'), stringify({ apiVersion: 'v2', name: 'shop', version: '1.0.0' }));
    writeFileSync(join(folder, 'shop/templates/pod.yaml'), stringify(podOf({ image: 'team/shop:{{ .Values.tag }}' })));
    const manifest = stringify(podOf({ image: 'team/job' }));
    const remote = { url: 'https://files.example.test/job.yaml', sha256: sha256(manifest) };
    const clusterWith = (values: object, more: object = {}): Promise<Cluster> =>
      clusterAt(folder, url, {
        hosts: [hostNamed('cp1'), hostNamed('w1')],
        preflight: { waive: ['bundle-packages'] },
        addons: { shop: { chart: './shop', values, manifests: [remote] }, ...more },
      });
    const cluster = await clusterWith({ tag: 'v7', password: 'open sesame' });

    const { artifacts, images } = contentsOf(cluster, ['amd64']);
    const own = ['docker.io/team/job:latest', 'docker.io/team/shop:v7'];
    symlinkSync(helm, join(folder, 'helm'));
    createTar({ sync: true, follow: true, gzip: { level: 0 }, cwd: folder, file: join(folder, 'helm.tgz') }, ['helm']);
    const [path, archive] = [
      helmArtifact('amd64', HELM_VERSION).url.replace('https:/', ''),
      readFileSync(join(folder, 'helm.tgz')),
    ];
    Object.assign(
      routes,
      releaseRoutes(artifacts.filter((each): each is Artifact => 'arch' in each)),
      ...[...images, ...own].map((name) => imageRoutes(name, imageOf(name, ['amd64']))),
      { [path]: archive, [`${path}.sha256sum`]: sha256(archive), '/files.example.test/job.yaml': manifest },
    );
    const options = { signal: new AbortController().signal, onProgress: (): void => undefined };
    const made = await createBundle(cluster, { ...options, to: join(folder, 'bundle.tar'), architectures: ['amd64'] });
    expect(made.images).toEqual(expect.arrayContaining(own));
    expect(made.warnings).toMatchObject([
      { code: 'static-build-missing', message: expect.stringContaining('containerd-static') },
      { code: 'image-always-pulled', message: expect.stringContaining('team/job') },
    ]);

    const bundle = await Bundle.open(made.file);
    const planOf = (each: Cluster): Plan => {
      const site = new Site();
      Object.assign(site, { localFiles: { ...site.localFiles, bundle, addons: readAddons(settingsOf(each)) } });
      return site.plan(each.spec);
    };
    const plan = planOf(await clusterWith({ tag: 'v7', password: 'another', replicas: 3 }));
    expect(stepOf(plan, 'w1/images').reason).toContain('shop:v7');
    expect(before(plan, 'addon-shop')).toContain('w1/images');
    expect(codes(planOf(await clusterWith({ tag: 'v8' })))).toEqual(['bundle-outdated']);
    expect(codes(planOf(await clusterWith({ tag: 'v7' }, { ingress: {} })))).toEqual(['bundle-incomplete']);
  },
);
