import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { cached, type ArtifactFile } from '../artifacts/cache.js';
import type { Fetchable } from '../artifacts/catalog.js';
import { ArtifactStore, type FilesOptions } from '../artifacts/store.js';
import { fingerprint } from '../base/digest.js';
import { Failure, messageOf, type Problem } from '../base/errors.js';
import { cacheDirectory } from '../base/paths.js';
import type { Bundle } from './bundle.js';
import { keyOf } from './format.js';

export function incomplete(missing: string[], options = ''): Problem {
  const [first = '', ...rest] = missing;
  return {
    code: 'bundle-incomplete',
    message: `The bundle lacks ${first}${rest.length > 0 ? ` and ${rest.length} more` : ''}.`,
    evidence: rest,
    next: `Make it again from this cluster file: kubewright bundle create --to FILE${options}.`,
  };
}

/** Gives files from a bundle, and never downloads. */
export class BundleStore extends ArtifactStore {
  constructor(
    private readonly bundle: Bundle,
    private readonly folder = join(cacheDirectory(), 'artifacts'),
  ) {
    super({});
  }

  override async files(artifact: Fetchable, { signal }: FilesOptions): Promise<ArtifactFile[]> {
    const files = this.bundle.index.artifacts[keyOf(artifact)];
    if (!files) throw new Failure(incomplete([keyOf(artifact)]));
    try {
      return await cached(join(this.folder, `bundled-${fingerprint(files)}`), signal, async (into) => {
        for (const file of files)
          await writeFile(join(into, file.name), this.bundle.read(file, signal), { mode: 0o755 });
      });
    } catch (error) {
      if (!(error instanceof Error && 'syscall' in error)) throw error;
      const message = `Could not copy ${keyOf(artifact)} from the bundle into the cache.`;
      const next = `Check the space and permissions of ${this.folder}, or set KUBEWRIGHT_CACHE_DIR.`;
      throw new Failure({ code: 'download-failed', message, evidence: [messageOf(error)], next }, { cause: error });
    }
  }
}
