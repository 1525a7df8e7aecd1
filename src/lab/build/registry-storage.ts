import { join } from 'node:path';
import { put } from '../system.js';

// These functions know the layout of the registry's storage. Folders in that layout can be merged.
const STORAGE = 'docker/registry/v2';

const hexOf = (digest: string): string => digest.replace('sha256:', '');

export function blobFile(folder: string, digest: string): string {
  return join(folder, STORAGE, 'blobs/sha256', hexOf(digest).slice(0, 2), hexOf(digest), 'data');
}

/** Lets a repository serve a stored blob. */
export function linkBlob(
  folder: string,
  repository: string,
  kind: 'layer' | 'manifest',
  digest: string,
): Promise<void> {
  const index = kind === 'layer' ? '_layers' : '_manifests/revisions';
  return put(join(folder, STORAGE, 'repositories', repository, index, 'sha256', hexOf(digest), 'link'), digest);
}

export function linkTag(folder: string, repository: string, tag: string, digest: string): Promise<void> {
  return put(join(folder, STORAGE, 'repositories', repository, '_manifests/tags', tag, 'current/link'), digest);
}
