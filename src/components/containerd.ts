import { parse, stringify } from 'smol-toml';
import { sha256 } from '../base/digest.js';
import { isMapping, merge } from '../base/merge.js';
import { sh } from '../base/shell.js';
import { CRI, CRI_RUNTIME, layered, REGISTRY_DIRECTORY, type Table } from '../cluster/containerd-config.js';
import { CONFIG } from '../cluster/layout.js';
import type { RegistrySpec } from '../cluster/schema.js';
import type { Settings } from '../cluster/settings.js';
import { BIN, file, SECRET, type Component, type ManagedFile } from './component.js';
import { pauseImage } from './images.js';
import type { LocalFiles } from './local-files.js';
import { artifactFor, proxyEnvironment, type Machine } from './machine.js';
import { upstreamOf } from './mirrors.js';
import { OS_UNIT } from './os.js';
import { daemon } from './systemd.js';

export const CONTAINERD_UNIT = 'containerd.service';
const PROXY_FILE = `${CONFIG}/proxy.env`;
export const CONTAINERD_CONFIG = '/etc/containerd/config.toml';
const RUNC = 'io.containerd.runc.v2';

const toml = (value: unknown): string => `${stringify(value).trim()}\n`;
/** containerd looks a login up by the host as it is written, and URL would drop a port such as :443. */
const hostAsWritten = (url: string): string => url.split(/[/?#]/)[2] ?? '';

/** containerd reads these at each pull, so changing them restarts nothing. */
function registryFiles(registry: string, spec: RegistrySpec, ca: string | undefined): ManagedFile[] {
  const directory = `${REGISTRY_DIRECTORY}/${registry}`;
  const trust = { ...(ca !== undefined && { ca: `${directory}/ca.crt` }), ...(spec.insecure && { skip_verify: true }) };
  const mirrors = (spec.mirrors ?? []).map((url) => [
    url,
    { capabilities: ['pull', 'resolve'], ...trust, ...(/\/v2\//.test(url) && { override_path: true }) },
  ]);
  const hosts = {
    server: `https://${upstreamOf(registry)}`,
    ...(mirrors.length === 0 && trust),
    // containerd 1.7 discards a file without this table, even when there is nothing to put in it.
    host: Object.fromEntries(mirrors) as unknown,
  };
  return [file(`${directory}/hosts.toml`, toml(hosts)), ...(ca === undefined ? [] : [file(`${directory}/ca.crt`, ca)])];
}

function logins(settings: Settings, localFiles: LocalFiles): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(settings.artifacts?.registries ?? {}).flatMap(([registry, { username, loginFor, mirrors = [] }]) => {
      if (username === undefined) return [];
      // A login is shown to the mirrors or to the registry that they stand in for, never to both.
      const hosts = mirrors.length > 0 && loginFor !== 'registry' ? mirrors.map(hostAsWritten) : [upstreamOf(registry)];
      return hosts.map((host) => [
        host,
        { auth: { username, password: localFiles.registries[registry]?.password ?? '' } },
      ]);
    }),
  );
}

const tableAt = (table: unknown, ...keys: string[]): Table =>
  keys.reduce<Table>((above, key) => (isMapping(above[key]) ? above[key] : {}), isMapping(table) ? table : {});

/** The kubelet has one cgroup driver, so a runtime that wraps runc, as NVIDIA's does, must use runc's. */
function withOneCgroupDriver(config: Table): Table {
  const plugin = config.version === 2 ? CRI : CRI_RUNTIME;
  const runtimes = tableAt(config, 'plugins', plugin, 'containerd', 'runtimes');
  const { SystemdCgroup } = tableAt(runtimes, 'runc', 'options');
  const silent = Object.keys(runtimes).filter(
    (name) => tableAt(runtimes, name).runtime_type === RUNC && !('SystemdCgroup' in tableAt(runtimes, name, 'options')),
  );
  const inherited = Object.fromEntries(silent.map((name) => [name, { options: { SystemdCgroup } }]));
  return merge(config, { plugins: { [plugin]: { containerd: { runtimes: inherited } } } });
}

/** Our part is in version 2 of the configuration, which containerd 1.7 reads as it is and 2.x migrates. */
function configuration({ facts }: Machine, settings: Settings, configs: Record<string, unknown>): string {
  const theirs = settings.containerd?.config ?? {};
  // Where such settings once cost runc its systemd driver, the kubelet followed, and running pods cannot change theirs.
  const SystemdCgroup = !(facts.cgroupfsPods && facts.membership === 'joined' && 'plugins' in theirs);
  const cri = {
    sandbox_image: pauseImage(settings),
    // Without the capability, containerd may not lower a container's OOM score below its own.
    restrict_oom_score_adj: !facts.hasResourceCapability,
    // Confined containers could not read the host's unlabelled folders, such as etcd's.
    enable_selinux: false,
    containerd: { runtimes: { runc: { runtime_type: RUNC, options: { SystemdCgroup } } } },
    cni: { bin_dir: '/opt/cni/bin', conf_dir: '/etc/cni/net.d' },
    registry: { config_path: REGISTRY_DIRECTORY, ...(Object.keys(configs).length > 0 && { configs }) },
  };
  return toml(
    withOneCgroupDriver(layered({ version: 2, plugins: { [CRI]: cri } }, theirs, settings.versions.containerd)),
  );
}

/** Explains changes to the file that the cluster file may not have asked for. */
function whyOf(before: string, after: string): string | undefined {
  const changes = (pattern: RegExp): boolean => before.match(pattern)?.length !== after.match(pattern)?.length;
  if (before === '') return undefined;
  if (changes(/^enable_selinux = true/gm)) return 'SELinux confines pods only if containerd.config sets enable_selinux';
  return changes(/^SystemdCgroup|^version = 2/gm) ? 'every runtime keeps the cgroup driver of the pods' : undefined;
}

const MAY_BE_SECRET = /password|token|authorization|\bauth =/i;
/** The lines that probe.sh leaves on the host. */
const LOGIN_LINE = /^\s*"?(password|auth|identitytoken|authorization)"?\s*=.*\n/gim;

function shownParts({ facts }: Machine, content: string): ManagedFile['shown'] {
  const [before, after] = [facts.containerdSettings, content.replace(LOGIN_LINE, '')];
  return before === undefined || MAY_BE_SECRET.test(before + after) ? undefined : { before, after };
}

/** Only the file's digest tells that a login moves. */
function whyLoginsMove(machine: Machine, settings: Settings, localFiles: LocalFiles): string | undefined {
  const registries = Object.entries(settings.artifacts?.registries ?? {});
  if (!registries.some(([, { loginFor, mirrors }]) => loginFor === 'registry' && mirrors?.length)) return undefined;
  const forMirrors = Object.fromEntries(registries.map(([name]) => [name, { loginFor: 'mirrors' }]));
  const before = configuration(
    machine,
    settings,
    logins(merge(settings, { artifacts: { registries: forMirrors } }), localFiles),
  );
  const isInstalled = machine.facts.installed.files[CONTAINERD_CONFIG]?.digest === sha256(before);
  return isInstalled ? "a registry's login is no longer shown to its mirrors" : undefined;
}

/** containerd looks for a runtime's program only when a pod starts. */
function defaultRuntimeCheck(content: string): string {
  const plugins = tableAt(parse(content), 'plugins');
  const table = tableAt(plugins, CRI_RUNTIME in plugins ? CRI_RUNTIME : CRI, 'containerd');
  const { default_runtime_name: name = 'runc' } = table;
  const { BinaryName: program } = tableAt(table, 'runtimes', String(name), 'options');
  if (typeof program !== 'string' || program === '') return '';
  return sh`command -v ${program} >/dev/null || { echo ${`Error: the default runtime's program ${program} is not on the host`} >&2; exit 1; }\n`;
}

export function containerdComponent(machine: Machine, settings: Settings, localFiles: LocalFiles): Component {
  const containerd = artifactFor(machine, 'containerd', settings.versions.containerd);
  const configs = logins(settings, localFiles);
  const content = configuration(machine, settings, configs);
  const why =
    whyOf(machine.facts.installed.files[CONTAINERD_CONFIG]?.content ?? '', content) ??
    whyLoginsMove(machine, settings, localFiles);
  const config = { ...file(CONTAINERD_CONFIG, content, CONTAINERD_UNIT), why };
  const proxy = Object.entries(proxyEnvironment(settings)).map(([name, value]) => `${name}='${value}'\n`);
  return {
    name: 'containerd',
    title: 'containerd',
    programs: [
      { artifact: containerd, file: 'containerd', directory: BIN, affects: CONTAINERD_UNIT },
      { artifact: containerd, file: 'containerd-shim-runc-v2', directory: BIN },
      { artifact: containerd, file: 'ctr', directory: BIN },
      { artifact: artifactFor(machine, 'runc', settings.versions.runc), file: 'runc', directory: BIN },
    ],
    files: [
      { ...config, ...(MAY_BE_SECRET.test(content) && { mode: SECRET }), shown: shownParts(machine, content) },
      ...Object.entries(settings.artifacts?.registries ?? {}).flatMap(([registry, spec]) =>
        registryFiles(registry, spec, localFiles.registries[registry]?.ca),
      ),
      ...(proxy.length > 0 ? [{ ...file(PROXY_FILE, proxy.join(''), CONTAINERD_UNIT), mode: SECRET }] : []),
      daemon(CONTAINERD_UNIT, 'containerd', [OS_UNIT], {
        Type: 'notify',
        EnvironmentFile: proxy.length > 0 ? PROXY_FILE : undefined,
        ExecStart: `${BIN}/containerd`,
        // Containers outlive a restart of the daemon.
        KillMode: 'process',
        Delegate: 'yes',
        LimitNOFILE: 1048576,
        TasksMax: 'infinity',
        OOMScoreAdjust: -999,
      }),
    ],
    units: [{ name: CONTAINERD_UNIT, running: true }],
    // The daemon also starts when its CRI plugin does not.
    check: `${defaultRuntimeCheck(content)}ctr plugins ls | grep -E '^io.containerd.grpc.v1 +cri .* ok *$' >/dev/null || kw_unit_failed ${CONTAINERD_UNIT}`,
  };
}
