import { createReadStream } from 'node:fs';
import { posix } from 'node:path';
import type { Artifact } from '../artifacts/catalog.js';
import { Failure } from '../base/errors.js';
import { base64, sh } from '../base/shell.js';
import { RECORDS } from '../cluster/layout.js';
import { storePath, type Program } from '../components/component.js';
import { REGISTRY_DIRECTORY } from '../components/containerd.js';
import { KUBEADM_API, yamlDocuments } from '../components/kubeadm-config.js';
import { proxyEnvironment } from '../components/machine.js';
import type { HostRecord } from '../observe/records.js';
import { inspect, job, write, type Context } from './context.js';

const TRANSFER_TIMEOUT_MS = 3_600_000;
const CHUNK_BYTES = 1 << 20;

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

function exportProxy({ settings }: Context): string {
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

export async function installPackages(context: Context, host: string, packages: string[]): Promise<void> {
  const script = sh`packages=(${packages})
    export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
    had_haproxy=$(command -v haproxy || true)
    apt_install() { apt-get install -y -q --no-install-recommends --no-remove -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-confold "\${packages[@]}"; }
    install_all() {
      command -v apt-get >/dev/null || { dnf install -y --setopt=exit_on_lock=True "\${packages[@]}"; return; }
      # The package lists may be old or empty, or a restart may have cut dpkg off.
      apt_install 2>/dev/null || { dpkg --configure -a; apt-get update -q; apt_install; }
    }
    { errors=$(install_all 2>&1 >&3); } 3>&1 || { printf 'packages-failed %s\\n%s\\n' "\${packages[*]}" "$errors" >&2; exit 1; }
    # The package starts a service of its own, which nobody asked for.
    if [ -z "$had_haproxy" ] && command -v haproxy >/dev/null; then systemctl disable -q --now --no-reload haproxy.service; fi`;
  await job(context, host, exportProxy(context) + script);
}

export async function fetchArtifact(context: Context, artifact: Artifact): Promise<void> {
  await context.store.files(artifact, { signal: context.signal, onProgress: context.progress });
}

async function localFile(context: Context, { artifact, file }: Program): Promise<{ path: string; size: number }> {
  const files = await context.store.files(artifact, { signal: context.signal, onProgress: context.progress });
  const found = files.find(({ name }) => name === file);
  if (found) return found;
  throw new Failure({
    code: 'artifact-not-found',
    message: `${artifact.name} ${artifact.version} holds no program named ${file}.`,
    evidence: [artifact.url],
    next: 'Check the version and the mirror.',
  });
}

/** Sends programs into the host's store, where nothing uses them yet. An empty file named by size and time marks each as whole. */
export async function stage(context: Context, host: string, programs: Program[]): Promise<void> {
  if (programs.length === 0) return;
  const whole = await inspect(
    context,
    host,
    sh`for path in ${programs.map(storePath)}; do
        if [ -f "$path" ] && [ -e "\${path%/*}/.\${path##*/}.$(stat -c %s.%Y "$path")" ]; then echo "$path"; fi
      done`,
  );
  const missing = new Map(
    programs
      .filter((program) => !whole.split('\n').includes(storePath(program)))
      .map((program) => [storePath(program), program]),
  );
  const transfers = await Promise.all(
    [...missing].map(async ([target, program]) => ({ target, ...(await localFile(context, program)) })),
  );
  const total = transfers.reduce((sum, { size }) => sum + size, 0);
  let sent = 0;
  for (const { target, path, size } of transfers) {
    const [directory, name] = [posix.dirname(target), posix.basename(target)];
    context.activity(`sending ${name}`);
    const input = createReadStream(path, { highWaterMark: CHUNK_BYTES }).pause();
    input.on('data', (chunk) => context.progress((sent += chunk.length), total));
    const script = sh`mkdir -p ${directory} && cd ${directory} && name=${name}
      rm -f ".$name".*
      cat >".$name.part"
      [ "$(stat -c %s ".$name.part")" = ${size} ] || { rm ".$name.part"; echo 'the transfer ended early: unexpected EOF' >&2; exit 1; }
      chmod 755 ".$name.part" && sync ".$name.part" && mv -fT ".$name.part" "$name"
      touch ".$name.$(stat -c %s.%Y "$name")"`;
    await write(context, host, script, { input, timeoutMs: TRANSFER_TIMEOUT_MS, signal: context.signal }).finally(() =>
      input.destroy(),
    );
  }
}

export interface Pull {
  images: string[];
  /** For a registry with a login, which only containerd's CRI knows: kubeadm's path and its cluster configuration. */
  throughKubeadm?: { program: string; configuration: unknown }[];
}

export async function pullImages(context: Context, host: string, { images, throughKubeadm }: Pull): Promise<void> {
  const parallelPulls = {
    apiVersion: KUBEADM_API,
    kind: 'InitConfiguration',
    localAPIEndpoint: { advertiseAddress: '192.0.2.1' },
    nodeRegistration: { imagePullSerial: false },
  };
  const viaKubeadm = throughKubeadm?.map(
    ({ program, configuration }) =>
      writeFile('/run/kubewright/pull.yaml', yamlDocuments(parallelPulls, configuration)) +
      sh`pull ${images[0] ?? ''} ${program} config images pull --config /run/kubewright/pull.yaml\n`,
  );
  const viaCtr = sh`present=$(ctr -n k8s.io images ls -q)
    pids=()
    for image in ${images}; do
      grep -qFx "$image" <<<"$present" && continue
      pull "$image" ctr -n k8s.io images pull --local --hosts-dir ${REGISTRY_DIRECTORY} "$image" &
      pids+=($!)
    done
    status=0
    for pid in "\${pids[@]}"; do wait "$pid" || status=1; done
    exit $status`;
  const pull = `pull() {
    local errors
    errors=$("\${@:2}" 2>&1 >/dev/null) || { printf 'pull-failed %s\\n%s\\n' "$1" "$errors" >&2; return 1; }
  }\n`;
  await job(context, host, exportProxy(context) + pull + (viaKubeadm?.join('') ?? viaCtr));
}
