import { isIP } from 'node:net';
import { posix } from 'node:path';
import { sh } from '../base/shell.js';
import { splitEndpoint } from '../cluster/addresses.js';
import { DEFAULT_BACKUP_DIRECTORY } from '../cluster/layout.js';
import { hasRole, isNode, type Host, type Settings } from '../cluster/settings.js';
import type { Evidence } from './facts.js';
import type { Report } from './report.js';

/** kubeadm makes these files itself, after preflight. */
const MADE_BY_KUBEADM =
  /^\/etc\/kubewright\/|^\/etc\/kubernetes\/([\w-]+\.conf|pki\/(etcd\/)?(ca|sa|server|peer|healthcheck-client|apiserver[\w-]*|front-proxy-(ca|client))\.(crt|key|pub))$/;
const NAMES_A_FILE = /(-file|^config|-config|kubeconfig|-certificate(-authority)?|-client-key)$/;

/** Each flag of the control plane that names a file, with where that is on the host. */
function namedFiles({ kubernetes }: Settings): string[] {
  return [kubernetes.apiServer, kubernetes.controllerManager, kubernetes.scheduler].flatMap((component) =>
    Object.entries(component?.args ?? {}).flatMap(([flag, value]) => {
      if (!NAMES_A_FILE.test(flag) || !value.startsWith('/') || flag === 'log-file') return [];
      const volume = component?.volumes?.find(({ mountPath }) => `${value}/`.startsWith(posix.join(mountPath, '/')));
      const path = volume ? posix.join(volume.hostPath, posix.relative(volume.mountPath, value)) : value;
      return MADE_BY_KUBEADM.test(path) ? [] : `${flag} ${path}`;
    }),
  );
}

/** What examine.sh is given. */
export function examinationOf(host: Host, settings: Settings): string {
  const { etcd, kubernetes, network } = settings;
  const controlPlane = hasRole(host, 'control-plane');
  const holdsEtcd = etcd.mode === 'stacked' ? controlPlane : hasRole(host, 'etcd');
  const endpoint = splitEndpoint(kubernetes.endpoint ?? '')?.host ?? '';
  const backups = controlPlane && etcd.backup?.schedule ? (etcd.backup.directory ?? DEFAULT_BACKUP_DIRECTORY) : '';
  return sh`NODE=${isNode(host) ? '1' : ''} ETCD=${holdsEtcd ? '1' : ''} PLUGIN=${network.plugin} BACKUPS=${backups}
    ENDPOINT=${isNode(host) && isIP(endpoint) === 0 ? endpoint : ''} NAMED_FILES=(${controlPlane ? namedFiles(settings) : []})\n`;
}

export function evidenceOf(report: Report): Evidence {
  return {
    findings: report.all('finding').map((line) => {
      const [kind = '', ...details] = line.split('\t');
      return { kind, details };
    }),
    logs: report.group('log', (text) => text),
    processes: report.group('process', (text) => text.split('\n').slice(0, -1)),
    iptables: report.lines('rules'),
    legacyIptables: report.lines('legacy-rules'),
    nftables: report.text('nftables'),
    routes: report.lines('other-routes'),
    routingRules: report.lines('routing-rules'),
  };
}
