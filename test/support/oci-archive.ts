import { createHash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { tarOf } from '../../src/bundle/tar.js';
import { PLATFORM } from '../../src/lab/build/versions.js';

const OCI = 'application/vnd.oci.image';

export const digestOf = (content: Buffer | string) => `sha256:${createHash('sha256').update(content).digest('hex')}`;

export function writeAt(file: string, content: Buffer | string) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content);
}

export const named = <T>(descriptor: T, name: string, key = 'io.containerd.image.name') => ({
  ...descriptor,
  annotations: { [key]: name },
});

/** Builds an OCI archive of small images. */
export class OciArchive {
  blobs = new Map<string, Buffer>();

  blob(type: string, content: Buffer | object) {
    const bytes = Buffer.isBuffer(content) ? content : Buffer.from(JSON.stringify(content));
    this.blobs.set(digestOf(bytes), bytes);
    return { mediaType: `${OCI}.${type}`, digest: digestOf(bytes), size: bytes.length };
  }

  image(text: string, architecture = PLATFORM.architecture) {
    const platform = { os: 'linux', architecture };
    const config = this.blob('config.v1+json', { ...platform, rootfs: { type: 'layers', diff_ids: [digestOf(text)] } });
    const layers = [this.blob('layer.v1.tar+gzip', gzipSync(text))];
    const manifest = { schemaVersion: 2, mediaType: `${OCI}.manifest.v1+json`, config, layers };
    return { ...this.blob('manifest.v1+json', manifest), platform };
  }

  index(...manifests: object[]) {
    return this.blob('index.v1+json', { schemaVersion: 2, mediaType: `${OCI}.index.v1+json`, manifests });
  }

  async write(file: string, ...manifests: object[]) {
    const members: [string, Buffer][] = [
      ...[...this.blobs].map(([digest, bytes]): [string, Buffer] => [`blobs/${digest.replace(':', '/')}`, bytes]),
      ['index.json', Buffer.from(JSON.stringify({ schemaVersion: 2, manifests }))],
    ];
    const entries = members.map(([path, bytes]) => ({ path, size: bytes.length, content: () => [bytes] }));
    writeAt(file, await buffer(tarOf(entries)));
  }
}
