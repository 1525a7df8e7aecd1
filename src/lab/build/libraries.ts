import { basename, join } from 'node:path';
import { exists, run } from '../system.js';
import { PLATFORM } from './versions.js';

/** The shared libraries that some programs load, directly or not, taken from a Debian tree. */
export async function librariesFor(programs: string[], tree: string): Promise<Record<string, string>> {
  const locate = async (name: string): Promise<string> => {
    const early = join(tree, 'lib', PLATFORM.triplet, name);
    return (await exists(early)) ? early : join(tree, 'usr/lib', PLATFORM.triplet, name);
  };
  // Some programs need no library and still name the loader as their interpreter.
  const found = { [PLATFORM.loader]: await locate(basename(PLATFORM.loader)) };
  for (let pending = programs; pending.length > 0;) {
    const listing = await run('readelf', ['--dynamic', ...pending]);
    pending = [];
    for (const [name] of listing.matchAll(/(?<=Shared library: \[)[^\]]+/g)) {
      const path = `lib/${PLATFORM.triplet}/${name}`;
      if (path in found) continue;
      found[path] = await locate(name);
      pending.push(found[path]);
    }
  }
  return found;
}
