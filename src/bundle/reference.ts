import { Failure } from '../base/errors.js';
import { IMAGE_NAME } from '../cluster/fields.js';

export interface Reference {
  registry: string;
  repository: string;
  /** A tag or a digest. */
  version: string;
  /** As containerd spells it: with the registry, and without the tag where there is a digest. */
  name: string;
}

export function parseReference(image: string): Reference {
  const [, path, tag = 'latest', digest] = IMAGE_NAME.exec(image) ?? [];
  if (path === undefined) {
    const message = `${JSON.stringify(image)} is not the name of an image.`;
    throw new Failure({ code: 'image-invalid', message, next: 'Correct the setting or the values that give it.' });
  }
  const [first = '', ...rest] = path.split('/');
  const hasRegistry = rest.length > 0 && /[.:]|^localhost$/.test(first);
  const registry = hasRegistry && first !== 'index.docker.io' ? first : 'docker.io';
  const written = hasRegistry ? rest.join('/') : path;
  const repository = registry === 'docker.io' && !written.includes('/') ? `library/${written}` : written;
  const name = `${registry}/${repository}${digest === undefined ? `:${tag}` : `@${digest}`}`;
  return { registry, repository, version: digest ?? tag, name };
}

/** Each image once, by its full name. */
export function fullNames(images: string[]): string[] {
  return [...new Set(images.map((image) => parseReference(image).name))].sort();
}
