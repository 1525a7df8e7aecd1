import type { LocalFiles } from '../../components/local-files.js';
import { bundleSource } from './bundle/source.js';
import type { ImageSource } from './image-source.js';
import { registrySource } from './registry/source.js';

export function imageSourceOf({ bundle }: LocalFiles): ImageSource {
  return bundle ? bundleSource(bundle) : registrySource;
}
