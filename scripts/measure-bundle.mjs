// Peak memory of making, checking and sending bundles of two sizes. Needs a build, GNU time and 5 GB in the temporary folder.
import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { execa } from 'execa';
import { Header } from 'tar';

const dist = new URL('../dist/', import.meta.url);
const MEGABYTE = Buffer.alloc(2 ** 20, 'x');
const hashOf = (chunks) => chunks.reduce((hash, chunk) => hash.update(chunk), createHash('sha256')).digest('hex');
const describe = (chunks) => ({
  digest: `sha256:${hashOf(chunks)}`,
  size: chunks.reduce((sum, { length }) => sum + length, 0),
});

const tar = Buffer.alloc(3 * 512);
new Header({ path: 'program', type: 'File', mode: 0o755, size: 0, mtime: new Date(0) }).encode(tar);
const release = gzipSync(tar);
const config = Buffer.from('{"os":"linux","architecture":"amd64"}');

/** What apply does for a host, with cat in place of ssh. */
const SEND = `
  import { spawn } from 'node:child_process';
  import { Readable } from 'node:stream';
  import { pipeline } from 'node:stream/promises';
  import { Bundle } from '${dist}bundle/bundle.js';
  import { imageLayout } from '${dist}bundle/layout.js';
  import { tarOf } from '${dist}bundle/tar.js';
  const bundle = await Bundle.open('bundle.tar');
  const input = Readable.from(tarOf(imageLayout(bundle, bundle.index.images)), { objectMode: false });
  await pipeline(input, spawn('cat', { stdio: ['pipe', 'ignore', 'inherit'] }).stdin);`;

for (const megabytes of [200, 2000]) {
  const layer = Array(megabytes).fill(MEGABYTE);
  const manifest = { schemaVersion: 2, config: describe([config]), layers: [describe(layer)] };
  const server = createServer(({ url }, response) => {
    if (url.includes('/manifests/')) response.end(JSON.stringify(manifest));
    else if (url.includes(manifest.config.digest)) response.end(config);
    else if (url.includes('/blobs/')) Readable.from(layer).pipe(response);
    else response.end(url.includes('.sha256') ? hashOf([release]) : release);
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const mirror = `http://127.0.0.1:${server.address().port}`;
  const cwd = mkdtempSync(join(tmpdir(), 'kubewright-measure-'));
  const cluster = {
    name: 'measure',
    kubernetes: { version: '1.34.3' },
    hosts: [{ name: 'cp1', roles: ['control-plane', 'worker'] }],
    network: { plugin: 'bridge' },
    artifacts: { mirror, registries: { 'registry.k8s.io': { mirrors: [mirror] } } },
  };
  const main = new URL('bin/kubewright.js', dist).pathname;
  const commands = {
    create: [main, 'bundle', 'create', '--to', 'bundle.tar'],
    verify: [main, 'bundle', 'verify', 'bundle.tar'],
    send: ['--input-type=module', '-e', SEND],
  };
  try {
    writeFileSync(join(cwd, 'cluster.yaml'), JSON.stringify(cluster));
    for (const [name, args] of Object.entries(commands)) {
      const env = { KUBEWRIGHT_CACHE_DIR: join(cwd, 'cache') };
      const { stderr } = await execa('time', ['-f', '%M KB, %e s', process.execPath, ...args], { cwd, env });
      console.log(`${megabytes} MiB, ${name}: ${stderr.split('\n').at(-1)}`);
    }
  } finally {
    server.close();
    rmSync(cwd, { recursive: true });
  }
}
