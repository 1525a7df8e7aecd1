import { stringify } from 'smol-toml';
import { merge } from '../base/merge.js';
import { CONFIG } from '../cluster/layout.js';
import type { RegistrySpec } from '../cluster/schema.js';
import type { Settings } from '../cluster/settings.js';
import { BIN, file, SECRET, type Component, type ManagedFile } from './component.js';
import { pauseImage } from './images.js';
import { artifactFor, proxyEnvironment, type Machine, type Materials } from './machine.js';
import { OS_UNIT } from './os.js';
import { daemon } from './systemd.js';

export const CONTAINERD_UNIT = 'containerd.service';
export const REGISTRY_DIRECTORY = '/etc/containerd/certs.d';
const PROXY_FILE = `${CONFIG}/proxy.env`;
const CRI = 'io.containerd.grpc.v1.cri';

const toml = (value: unknown): string => `${stringify(value).trim()}\n`;
const upstreamOf = (registry: string): string => (registry === 'docker.io' ? 'registry-1.docker.io' : registry);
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

function logins(settings: Settings, materials: Materials): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(settings.artifacts?.registries ?? {}).flatMap(([registry, { username, mirrors = [] }]) => {
      if (username === undefined) return [];
      // A login for mirrors is never shown to the registry that they stand in for.
      const hosts = mirrors.length > 0 ? mirrors.map(hostAsWritten) : [upstreamOf(registry)];
      return hosts.map((host) => [
        host,
        { auth: { username, password: materials.registries[registry]?.password ?? '' } },
      ]);
    }),
  );
}

/** Version 2 of the configuration, which containerd 1.7 reads as it is and 2.x migrates. */
function configuration({ facts }: Machine, settings: Settings, configs: Record<string, unknown>): string {
  const cri = {
    sandbox_image: pauseImage(settings),
    // Without the capability, containerd may not lower a container's OOM score below its own.
    restrict_oom_score_adj: !facts.hasResourceCapability,
    enable_selinux: settings.os.selinux === 'keep' && facts.selinuxEnforcing,
    containerd: { runtimes: { runc: { runtime_type: 'io.containerd.runc.v2', options: { SystemdCgroup: true } } } },
    cni: { bin_dir: '/opt/cni/bin', conf_dir: '/etc/cni/net.d' },
    registry: { config_path: REGISTRY_DIRECTORY, ...(Object.keys(configs).length > 0 && { configs }) },
  };
  return toml(merge({ version: 2, plugins: { [CRI]: cri } }, settings.containerd?.config));
}

export function containerdComponent(machine: Machine, settings: Settings, materials: Materials): Component {
  const containerd = artifactFor(machine, 'containerd', settings.versions.containerd);
  const configs = logins(settings, materials);
  const config = file('/etc/containerd/config.toml', configuration(machine, settings, configs), CONTAINERD_UNIT);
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
      /password|token|authorization|\bauth =/i.test(config.content) ? { ...config, mode: SECRET } : config,
      ...Object.entries(settings.artifacts?.registries ?? {}).flatMap(([registry, spec]) =>
        registryFiles(registry, spec, materials.registries[registry]?.ca),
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
    check: `ctr plugins ls | grep -E '^io.containerd.grpc.v1 +cri .* ok *$' >/dev/null || kw_unit_failed ${CONTAINERD_UNIT}`,
  };
}
