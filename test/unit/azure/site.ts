import { stringify } from 'yaml';
import { siteOf } from '../../../src/azure/template/site.js';
import { resourcesOf, templateOf } from '../../../src/azure/template/template.js';
import { merge } from '../../../src/base/merge.js';
import type { Loaded } from '../../../src/formats/load.js';
import { GROUP, SUBSCRIPTION, type Held } from '../../support/azure/cloud.js';
import { fixture, loadFiles, settingsIn } from '../formats/files.js';

export const PUBLIC_KEY = 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIMi3cHAgjEa970zTq4DWCol98C2ZNbcCEOUmLiJglu5d';
export const PUBLIC_DATA = fixture('../../../shared/data/azure');

const FILE = {
  name: 'shop',
  kubernetes: { version: '1.34.3' },
  azure: {
    subscription: SUBSCRIPTION,
    resourceGroup: GROUP,
    location: 'westeurope',
    publicKey: `${PUBLIC_KEY} ops@example.test`,
    cloud: { dnsSuffix: 'cloudapp.test' },
    pools: {
      master: { count: 1, roles: ['control-plane'] },
      node: { count: 2, disks: [{ sizeGb: 64, mount: '/var/lib/containerd' }] },
    },
  },
};

export const fileWith = (...changes: object[]) => stringify(merge(FILE, ...changes));

export const loadWith = (...changes: object[]) => loadFiles({ 'cluster.yaml': fileWith(...changes) });

export function render(loaded: Loaded) {
  const site = siteOf(settingsIn(loaded));
  return templateOf(site, resourcesOf(site)) as { resources: Held[] };
}
