import { STORE } from '../cluster/layout.js';
import { BIN } from '../components/component.js';
import type { Installed } from '../observe/facts.js';

export function installedVersion({ links }: Installed, program: 'kubelet' | 'containerd' | 'etcd'): string | undefined {
  return links[`${BIN}/${program}`]?.slice(`${STORE}/${program}-`.length).split('/')[0];
}
