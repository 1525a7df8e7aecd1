import { stringify } from 'yaml';
import { siteOf } from '../../../src/azure/template/site.js';
import { resourcesOf, templateOf } from '../../../src/azure/template/template.js';
import { merge } from '../../../src/base/merge.js';
import type { Loaded } from '../../../src/formats/load.js';
import { GROUP, SUBSCRIPTION, type Held } from '../../support/azure/cloud.js';
import { fixture, loadFiles, settingsIn } from '../formats/files.js';

export const PUBLIC_KEY = 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIMi3cHAgjEa970zTq4DWCol98C2ZNbcCEOUmLiJglu5d';
export const PUBLIC_DATA = fixture('../../../shared/data/azure');

export const ADMITTED = { bastion: { allow: ['203.0.113.0/24'] }, api: { allow: ['203.0.113.0/24'] } };

const FILE = {
  name: 'shop',
  kubernetes: { version: '1.34.3' },
  azure: {
    subscription: SUBSCRIPTION,
    resourceGroup: GROUP,
    location: 'westeurope',
    publicKey: `${PUBLIC_KEY} ops@example.test`,
    ...ADMITTED,
    cloud: { dnsSuffix: 'cloudapp.test' },
    pools: {
      master: { count: 1, roles: ['control-plane'] },
      node: { count: 2, disks: [{ sizeGb: 64, mount: '/var/lib/containerd' }] },
    },
  },
};

export const fileWith = (...changes: object[]) => stringify(merge(FILE, ...changes));

export const loadWith = (...changes: object[]) => loadFiles({ 'cluster.yaml': fileWith(...changes) });

/** A parameters file names no ranges, which its user adds with --set. */
export function render(loaded: Loaded, admitted: object = ADMITTED) {
  const settings = settingsIn(loaded);
  const site = siteOf(merge(settings, { azure: admitted }, settings));
  return templateOf(site, resourcesOf(site)) as { resources: Held[] };
}
