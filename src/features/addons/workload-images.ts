import { fingerprint } from '../../base/digest.js';
import { isMapping } from '../../base/merge.js';
import type { Addon } from '../../cluster/addons/addon.js';
import { IMAGE_NAME } from '../../cluster/fields.js';
import { inputsOf, type Contents } from './contents.js';

export interface ImageUse {
  image: string;
  /** The kubelet asks the registry even when it has the image. */
  alwaysPulled: boolean;
}

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? (value as unknown[]) : []);
const isTagged = (text: string): boolean => IMAGE_NAME.test(text) && /:[^/]+$/.test(text);
const handedOn = (images: string[]): ImageUse[] =>
  images.filter(isTagged).map((image) => ({ image, alwaysPulled: false }));

/** An operator is often told the images of its pods by a flag or a variable whose name ends in "image". */
function usesOf({ image, imagePullPolicy, command, args, env }: Record<string, unknown>): ImageUse[] {
  if (typeof image !== 'string') return [];
  const variables = listOf(env)
    .filter(isMapping)
    .map(({ name, value }) => `${String(name)}=${String(value)}`);
  const words = [...listOf(command), ...listOf(args), ...variables].join(' ');
  const floats = !isTagged(image) || image.endsWith(':latest');
  return [
    { image, alwaysPulled: imagePullPolicy === 'Always' || (!imagePullPolicy && floats) },
    ...handedOn([...words.matchAll(/image[= ](\S+\/\S+)/gi)].map(([, name = '']) => name)),
  ];
}

/** The images of every pod template in some objects, also of one that a ConfigMap holds as text. */
export function imageUsesIn(value: unknown): ImageUse[] {
  if (typeof value === 'string' && /^kind: Pod$/m.test(value))
    return handedOn([...value.matchAll(/^[ -]*image: ["']?([^\s"']+)/gm)].map(([, name = '']) => name));
  if (Array.isArray(value)) return value.flatMap(imageUsesIn);
  if (!isMapping(value) || value.kind === 'CustomResourceDefinition' || value.kind === 'Secret') return [];
  return Object.entries(value).flatMap(([key, item]) =>
    key === 'containers' || key === 'initContainers'
      ? listOf(item).filter(isMapping).flatMap(usesOf)
      : imageUsesIn(item),
  );
}

/** Switches and image names, by path. Other values may be secrets, of which a bundle must not hold even a digest. */
function imageValues(value: unknown, path = ''): string[] {
  if (typeof value === 'object' && value !== null)
    return Object.entries(value).flatMap(([key, item]) => imageValues(item, `${path}.${key}`));
  const names = /\.(\w*(image|registry|repository)|tag|digest|version|ref)$|image\.name$/i.test(path);
  return typeof value === 'boolean' || names ? [`${path}=${String(value)}`] : [];
}

/** A digest of what decides the images of an add-on's chart and downloaded manifests. */
export function imageInputs(addon: Addon, contents: Contents): string {
  const values = [addon.presetValues, contents.valuesFiles.map(({ data }) => data), addon.values];
  const remote = addon.manifests.flatMap((each) => (typeof each === 'string' ? [] : each.sha256));
  return fingerprint([inputsOf(addon, contents).chart, imageValues(values).sort(), remote]);
}
