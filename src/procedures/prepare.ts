import { base64, sh } from '../base/shell.js';
import { RECORDS } from '../cluster/layout.js';
import { proxyEnvironment } from '../components/machine.js';
import type { HostRecord } from '../observe/records.js';
import { job, write, type Context } from './context.js';

/** Directories that a reset empties. What is in them when the host is claimed is someone else's. */
const SHARED = [
  '/etc/kubernetes',
  '/etc/kubernetes/pki',
  '/etc/containerd',
  '/var/lib/calico',
  '/etc/cni',
  '/etc/cni/net.d',
  '/opt/cni',
  '/opt/cni/bin',
  '/opt/containerd',
  '/var/lib/cni',
  '/var/lib/kubelet',
  '/var/lib/containerd',
  '/var/lib/etcd',
  '/var/log/pods',
  '/var/log/containers',
  '/usr/libexec/kubernetes',
  '/lib/modules',
  '/run/netns',
  '/sys/class/net',
];

/** A line of script that writes a file whole or not at all. */
export function writeFile(path: string, content: string, mode = '600'): string {
  return sh`printf %s ${base64(content)} | base64 -d | kw_write ${path} ${mode}\n`;
}

/** Writes certificates and keys, given by path. */
export function keysScript(files: Record<string, string>): string {
  return Object.entries(files)
    .map(([path, content]) => writeFile(path, content, path.endsWith('.crt') ? '644' : '600'))
    .join('');
}

export function exportProxy({ settings }: Context): string {
  return Object.entries(proxyEnvironment(settings))
    .map(([name, value]) => sh`export ${name}=${value}\n`)
    .join('');
}

export async function claim(context: Context, record: HostRecord): Promise<void> {
  await write(
    context,
    record.name,
    sh`[ ! -f ${RECORDS}/host.json ] || exit 0
      install -d -m 700 ${RECORDS}
      { find -H ${SHARED} -maxdepth 1 2>/dev/null || true; } | grep -v '^/var/lib/etcd/member$' | kw_write ${RECORDS}/baseline 600\n` +
      writeFile(`${RECORDS}/host.json`, `${JSON.stringify(record, null, 2)}\n`),
  );
}

/**
 * `servicesWanted` is false when all the packages are our own. systemd then hears nothing of them, which spares several
 * reloads and a start of HAProxy's own service.
 */
export async function installPackages(
  context: Context,
  host: string,
  { packages, servicesWanted }: { packages: string[]; servicesWanted: boolean },
): Promise<void> {
  const script = sh`packages=(${packages})
    export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
    had_haproxy=$(command -v haproxy || true)
    apt_install() { ${servicesWanted ? [] : ['env', 'SYSTEMD_OFFLINE=1']} apt-get install -y -q --no-install-recommends --no-remove -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-confold "\${packages[@]}"; }
    install_all() {
      command -v apt-get >/dev/null || { dnf install -y --setopt=exit_on_lock=True "\${packages[@]}"; return; }
      # The package lists may be old or empty, or a restart may have cut dpkg off.
      apt_install 2>/dev/null || { dpkg --configure -a; apt-get update -q; apt_install; }
    }
    { errors=$(install_all 2>&1 >&3); } 3>&1 || { printf 'packages-failed %s\\n%s\\n' "\${packages[*]}" "$errors" >&2; exit 1; }
    # The package starts a service of its own, which nobody asked for.
    if [ -z "$had_haproxy" ] && command -v haproxy >/dev/null; then
      SYSTEMD_OFFLINE=1 systemctl disable -q haproxy.service
      ! systemctl -q is-active haproxy.service || systemctl stop haproxy.service
    fi`;
  await job(context, host, exportProxy(context) + script);
}
