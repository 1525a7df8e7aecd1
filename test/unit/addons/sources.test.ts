import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { describe, expect, it, onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { ArtifactStore } from '../../../src/artifacts/store.js';
import { packChart, readChartFolder, unpackChart } from '../../../src/features/addons/chart-archive.js';
import { objectsIn } from '../../../src/kube/manifests.js';
import { scrubberFor } from '../../../src/features/addons/run/scrub.js';
import { chartFilesOf } from '../../../src/features/addons/run/sources.js';
import { fixture, folderOf } from '../formats/files.js';

const files = readChartFolder(fixture('charts/widgets'));
const archive = await packChart(files);
const digest = createHash('sha256').update(archive).digest('hex');

describe('a chart from a repository', () => {
  /** A mirror that holds the index and the archive, and a way to fetch through it. */
  async function mirrorWith(release: object) {
    const entries = {
      a: [{ version: '1.0.0' }],
      widgets: [{ version: '2.0.0' }, { version: 'v1.0.0', ...release }],
      z: [],
    };
    const served = new Map<string, string | Buffer>([
      ['/charts.example.test/stable/index.yaml', stringify({ entries, generated: 'now' }, { indentSeq: false })],
      ['/charts.example.test/stable/w.tgz', archive],
      ['/files.example.test/w.tgz', archive],
    ]);
    const server = createServer(({ url = '' }, response) =>
      response.writeHead(served.has(url) ? 200 : 404).end(served.get(url)),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const artifacts = { mirror: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
    const directory = folderOf({});
    const get = (version = '1.0.0') => {
      const store = new ArtifactStore({ artifacts }, { directory });
      const context = { store, signal: new AbortController().signal, progress: () => undefined };
      const chart = { from: 'repo', name: 'widgets', version, repo: 'https://charts.example.test/stable/' } as const;
      return chartFilesOf(context, chart, { valuesFiles: [], manifests: {} }).finally(() => store.close());
    };
    return { served, get };
  }

  it.each(['w.tgz', 'https://files.example.test/w.tgz'])(
    'comes through the mirror from %s, then from the cache',
    async (url) => {
      const { served, get } = await mirrorWith({ digest, urls: [url] });
      expect(await get()).toEqual(files);
      served.clear();
      expect(await get()).toEqual(files);
    },
  );

  it.each([
    ['checksum-mismatch', { digest: '0'.repeat(64), urls: ['w.tgz'] }],
    ['checksum-mismatch', { urls: ['w.tgz'] }],
    ['download-failed', { digest, urls: ['oci://files.example.test/w'] }],
  ])('gives %s for %j', async (code, release) => {
    await expect((await mirrorWith(release)).get()).rejects.toMatchObject({ problem: { code } });
  });

  it('lists the versions that there are', async () => {
    const problem = { code: 'artifact-not-found', evidence: ['it lists 2.0.0, v1.0.0'] };
    await expect((await mirrorWith({})).get('3.0.0')).rejects.toMatchObject({ problem });
  });
});

it('packs a folder without what .helmignore names, whatever the length of a path', async () => {
  const long = `templates/${'a'.repeat(150)}.yaml`;
  const folder = folderOf({
    '.helmignore': '# x\n*.bak\nci/\n/top\n',
    [long]: 'a',
    'x/y.bak': '',
    'ci/a': '',
    top: '',
    'x/top': '',
  });
  expect([...unpackChart(await packChart(readChartFolder(folder))).keys()]).toEqual(['.helmignore', long, 'x/top']);
});

describe('manifests', () => {
  const head = 'apiVersion: v1\nkind: Secret\nmetadata: { name: a }\n';

  it('are read as Kubernetes reads them', () => {
    const text = `---\n---\n${head}mode: 0644\nday: 2020-01-02\nat: 12:30\n---\n{ kind: List, items: [{ apiVersion: v1, kind: Pod, metadata: { name: b } }] }`;
    expect(objectsIn(text, 'f')).toMatchObject([{ mode: 0o644, day: '2020-01-02', at: '12:30' }, { kind: 'Pod' }]);
  });

  it('give the line of a fault, and not its text', () => {
    const fault = (message: string, line: number) =>
      expect.objectContaining({ problem: expect.objectContaining({ message, line }) });
    expect(() => objectsIn(`${head}key: hunter2: x\n`, 'f')).toThrow(
      fault('f is not valid YAML (BLOCK_AS_IMPLICIT_KEY).', 4),
    );
    expect(() => objectsIn(`${head}---\napiVersion: v1\nkind: Pod\n`, 'f')).toThrow(
      fault('f has an object without a valid metadata.', 5),
    );
  });
});

it('hides values in every form that an error may repeat', () => {
  const scrub = scrubberFor({ a: [{ b: 'hunter2' }], key: 'line-one\nline-two', on: 'yes' });
  expect(scrub(`hunter2 ${btoa('hunter2')} line-two yes Invalid value: "{\\"a\\":1}"`)).toBe(
    '[hidden] [hidden] [hidden] yes Invalid value: [hidden]',
  );
});
