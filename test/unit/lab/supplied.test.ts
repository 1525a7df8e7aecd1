import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, truncateSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { BuildCache } from '../../../src/lab/build/cache.js';
import type { LabRecord } from '../../../src/lab/record.js';
import { readSupplied, registriesOf, stockSupplied } from '../../../src/lab/supplied/supplied.js';
import { digestOf, named, OciArchive, writeAt } from '../../support/oci-archive.js';

describe.runIf(process.platform === 'linux')('a folder of supplied artifacts', () => {
  let root: string;
  let oci: OciArchive;
  const at = (path: string) => join(root, 'given', path);
  const read = () => readSupplied(new BuildCache(() => undefined, join(root, 'cache')), at(''));
  const write = (...manifests: object[]) => oci.write(at('images/a.tar'), ...manifests);
  beforeEach(() => {
    root = mkdtempSync(join(tmpdir(), 'kubewright-supplied-'));
    oci = new OciArchive();
  });
  afterEach(() => rmSync(root, { recursive: true }));

  it('gives the images of both annotations, at any depth, without the blobs of other platforms', async () => {
    const foreign = new OciArchive().image('foreign', 's390x');
    await write(
      named(oci.index(foreign, oci.index(oci.image('a'))), 'quay.io/calico/node:v1'),
      oci.index(named(oci.image('b'), 'example.test:5000/b:2', 'org.opencontainers.image.ref.name')),
    );
    const supplied = await read();
    expect(supplied.archives[0]!.images.map(({ name }) => name)).toEqual([
      'quay.io/calico/node:v1',
      'example.test:5000/b:2',
    ]);
    expect(registriesOf(supplied)).toEqual(['quay.io', 'example.test:5000']);
  });

  it("replaces the lab's file, and its checksum unless one is supplied", async () => {
    const folder = 'dl.k8s.io/release/v1.34.3/bin/linux/amd64';
    const served = (name: string) => join(root, 'mirror', folder, name);
    for (const name of ['kubelet', 'kubelet.sha256']) writeAt(served(name), 'own');
    for (const name of ['kubelet', 'kubeadm', 'kubeadm.sha256']) writeAt(at(`files/${folder}/${name}`), 'given');
    await stockSupplied({ directory: root } as LabRecord, await read());
    expect(readFileSync(served('kubelet'), 'utf8')).toBe('given');
    expect(readFileSync(served('kubelet.sha256'), 'utf8')).toBe(`${digestOf('given').slice(7)}  kubelet\n`);
    expect(readFileSync(served('kubeadm.sha256'), 'utf8')).toBe('given');
  });

  const withLayer = (change: (digest: string) => unknown) => () => {
    const image = oci.image('a');
    change([...oci.blobs.keys()][1]!);
    return write(named(image, 'quay.io/a:1'));
  };
  const faults: Record<string, () => unknown> = {
    'is not a folder': () => undefined,
    'has nothing in files/ or images/': () => writeAt(at('kubelet'), ''),
    "is not below an upstream host's folder": () => writeAt(at('files/kubelet'), ''),
    'is not a .tar archive': () => writeAt(at('images/a.zip'), ''),
    'cannot be unpacked': () => writeAt(at('images/a.tar'), 'text'.repeat(500)),
    'Truncated input': async () => {
      await write(named(oci.image('a'), 'quay.io/a:1'));
      truncateSync(at('images/a.tar'), 600);
    },
    'nor a link to one': () => {
      mkdirSync(at('images'), { recursive: true });
      symlinkSync('gone', at('images/a.tar'));
    },
    'a folder above itself': () => {
      mkdirSync(at('files'), { recursive: true });
      symlinkSync('.', at('files/a.test'));
    },
    'names no image': () => write(oci.image('a')),
    'not a full reference': () => write(named(oci.image('a'), 'v1', 'org.opencontainers.image.ref.name')),
    'has no image of quay.io/a:1 for linux': () => write(named(oci.image('a', 's390x'), 'quay.io/a:1')),
    'lacks the blob': withLayer((digest) => oci.blobs.delete(digest)),
    'has a damaged blob': withLayer((digest) => oci.blobs.set(digest, Buffer.from('other'))),
    'differs from quay.io/x/a:1': () => write(named(oci.image('a'), 'quay.io/x/a:1'), named(oci.image('b'), 'x/a:1')),
  };
  it.each(Object.keys(faults))('is refused with "%s"', async (message) => {
    await faults[message]!();
    await expect(read()).rejects.toMatchObject({
      problems: [{ code: 'lab-bad-artifacts', message: expect.stringContaining(message) }],
    });
  });
});
