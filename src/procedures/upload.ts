import { posix } from 'node:path';
import type { Artifact } from '../artifacts/catalog.js';
import { forEachChunk } from '../base/chunks.js';
import { Failure } from '../base/errors.js';
import { hostAsset, sh } from '../base/shell.js';
import { storePath, type Program } from '../components/component.js';
import type { Feeder } from '../ssh/shell.js';
import { inspect, TRANSFER_TIMEOUT_MS, write, type Context } from './context.js';

export async function fetchArtifact(context: Context, artifact: Artifact): Promise<void> {
  await context.store.files(artifact, { signal: context.signal, onProgress: context.progress });
}

async function localFile(context: Context, { artifact, file }: Program): Promise<{ path: string; size: number }> {
  const files = await context.store.files(artifact, { signal: context.signal, onProgress: context.progress });
  const found = files.find(({ name }) => name === file);
  if (found) return found;
  throw new Failure({
    code: 'artifact-not-found',
    message: `${artifact.name} ${artifact.version} holds no program named ${file}.`,
    evidence: [artifact.url],
    next: 'Check the version and the mirror.',
  });
}

/** Sends programs into the host's store, where nothing uses them yet. They share one session, since each is slow to start. */
export async function upload(context: Context, host: string, programs: Program[]): Promise<void> {
  if (programs.length === 0) return;
  // At the place of a static build may lie the usual one, whole but unable to run.
  const doubtful = programs.filter(({ artifact }) => artifact.standsFor !== undefined).map(storePath);
  const whole = await inspect(
    context,
    host,
    sh`for path in ${programs.map(storePath)}; do
        if [[ " "${doubtful.join(' ')}" " == *" $path "* ]] && [[ $(ldd "$path" 2>&1) == *'not found'* ]]; then continue; fi
        if [ -f "$path" ] && [ -e "\${path%/*}/.\${path##*/}.$(stat -c %s.%Y "$path")" ]; then echo "$path"; fi
      done`,
  );
  const missing = new Map(
    programs
      .filter((program) => !whole.split('\n').includes(storePath(program)))
      .map((program) => [storePath(program), program]),
  );
  if (missing.size === 0) return;
  const transfers = await Promise.all(
    [...missing].map(async ([target, program]) => ({ target, ...(await localFile(context, program)) })),
  );
  const total = transfers.reduce((sum, { size }) => sum + size, 0);
  let sent = 0;
  const input: Feeder = async (send) => {
    for (const { target, path } of transfers) {
      context.activity(`sending ${posix.basename(target)}`);
      await forEachChunk(path, async (chunk) => {
        await send(chunk);
        context.progress((sent += chunk.length), total);
      });
    }
  };
  const given = sh`PATHS=(${transfers.map(({ target }) => target)}) SIZES=(${transfers.map(({ size }) => size)})\n`;
  const options = { input, timeoutMs: TRANSFER_TIMEOUT_MS * transfers.length, signal: context.signal };
  await write(context, host, given + hostAsset('receive.sh'), options);
}
