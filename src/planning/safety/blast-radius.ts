import { parse as parseToml, TomlError } from 'smol-toml';
import { parseDocument } from 'yaml';
import { isSame } from '../../base/digest.js';
import type { Problem } from '../../base/errors.js';
import { isMapping, leavesOf } from '../../base/merge.js';
import type { Component } from '../../components/component.js';
import { CONTAINERD_CONFIG } from '../../components/containerd.js';
import { KUBELET_DROP_IN, KUBELET_UNIT } from '../../components/kubelet.js';
import type { Machine } from '../../components/machine.js';
import { UNIT_DIRECTORY } from '../../components/systemd.js';
import type { Facts, Installed } from '../../observe/facts.js';

/** `live` needs only a restart of the service, `drain` an empty node, and `fixed` a node that joins anew. */
export type Radius = 'live' | 'drain' | 'fixed';

export interface SettingChange {
  of: 'containerd' | 'kubelet';
  /** A dotted path, without the name of containerd's plugin; or a flag with its dashes. */
  name: string;
  radius: Radius;
}

type Settings = Map<string, unknown>;

const anyOf = (names: string): RegExp => new RegExp(`^(${names.trim().split(/\s+/).join('|')})(\\.|$)`);

/** Whatever is in neither list gets the drain. */
const RULES = {
  containerd: {
    // A containerd that looks elsewhere does not know the containers that run, and the kubelet starts them again.
    fixed: anyOf('root state grpc.address (containerd.)?snapshotter'),
    live: anyOf(`
      version debug metrics oom_score timeouts registry sandbox_image pinned_images max_concurrent_downloads
      image_pull_progress_timeout (containerd.)?discard_unpacked_layers max_container_log_line_size
      restrict_oom_score_adj enable_selinux enable_cdi cdi_spec_dirs containerd.default_runtime_name
      containerd.runtimes.(?!runc\\.).+`),
  },
  kubelet: {
    fixed: anyOf(`
      cgroupDriver cgroupRoot cgroupsPerQOS staticPodPath containerRuntimeEndpoint
      --(root-dir|cert-dir|cgroup-driver|cgroup-root|container-runtime-endpoint|hostname-override)`),
    live: anyOf(`
      maxPods resolvConf failSwapOn failCgroupV1 logging authentication authorization tls\\w+ readOnlyPort healthz\\w+
      rotateCertificates serverTLSBootstrap containerLog\\w+ imageGC\\w+ imageM\\w+GCAge serializeImagePulls
      maxParallelImagePulls registry(PullQPS|Burst) kubeAPI\\w+ event(RecordQPS|Burst) \\w+Frequency \\w+Timeout
      nodeLeaseDurationSeconds shutdownGracePeriod\\w* enable(Profiling|DebugFlags|SystemLog)\\w* clusterDNS
      --(v|vmodule|logging-format|node-labels|node-ip|rotate-server-certificates|image-credential-provider-[\\w-]+)`),
  },
};

/** Undefined for a damaged file, which the service cannot be running with. */
function containerdSettings(text: string): Settings | undefined {
  try {
    const defaults = { root: '/var/lib/containerd', state: '/run/containerd' };
    const { plugins, ...general } = parseToml(text);
    const tables = [defaults, general, ...(isMapping(plugins) ? Object.values(plugins) : [])];
    const stated = tables.flatMap((table) => leavesOf(table));
    return new Map(stated.filter(([name, value]) => !(name.endsWith('snapshotter') && value === 'overlayfs')));
  } catch (error) {
    if (error instanceof TomlError) return undefined;
    throw error;
  }
}

function kubeletSettings(config: string, unit: string): Settings | undefined {
  const document = parseDocument(config, { version: '1.1' });
  if (document.errors.length > 0) return undefined;
  const flags = [...unit.matchAll(/(--[\w.-]+)=(\S*)/g)].map(([, name = '', value]) => [name, value] as const);
  const defaults = {
    maxPods: 110,
    cgroupDriver: 'systemd',
    cgroupsPerQOS: true,
    staticPodPath: '/etc/kubernetes/manifests',
  };
  return new Map([...Object.entries(defaults), ...leavesOf(document.toJS()), ...flags]);
}

const CGROUP_DRIVER = 'containerd.runtimes.runc.options.SystemdCgroup';

function differences(
  { cgroupfsPods, pods = 0 }: Facts,
  of: SettingChange['of'],
  before?: Settings,
  after?: Settings,
): SettingChange[] {
  if (!before || !after) return [];
  const { fixed, live } = RULES[of];
  // The two forms of containerd's file name the same settings differently.
  const isRespelt = before.get('version') !== after.get('version');
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((name) => !isSame(before.get(name) ?? null, after.get(name) ?? null))
    .map((name) => {
      // The kubelet takes its driver from the runtime, so this may only be brought into line with the running pods.
      if (name === CGROUP_DRIVER) return { of, name, radius: after.get(name) === !cgroupfsPods ? 'live' : 'fixed' };
      // A kubelet that starts with fewer places than pods fails those that it has too many.
      const isLowered = name === 'maxPods' && Number(after.get(name)) < pods;
      const isLive = (live.test(name) && !isLowered) || (isRespelt && name.startsWith('cni.'));
      return { of, name, radius: fixed.test(name) ? 'fixed' : isLive ? 'live' : 'drain' };
    });
}

/** The settings of containerd and the kubelet that these components would change on a node in service. */
export function settingChanges({ facts }: Machine, installed: Installed, components: Component[]): SettingChange[] {
  const files = components.flatMap((component) => component.files);
  const wanted = (path: string): string | undefined => files.find((file) => file.path === path)?.content;
  const present = (path: string): string | undefined => installed.files[path]?.content;
  const unit = `${UNIT_DIRECTORY}/${KUBELET_UNIT}`;
  // A file with a login stays on the host, and the probe gives the rest of it.
  const runtime = [present(CONTAINERD_CONFIG) ?? facts.containerdSettings, wanted(CONTAINERD_CONFIG)];
  const kubelet = [present, wanted].map((read) => [read(KUBELET_DROP_IN), read(unit)] as const);
  return [
    ...(runtime[0] === runtime[1]
      ? []
      : differences(
          facts,
          'containerd',
          ...runtime.map((text) => (text === undefined ? text : containerdSettings(text))),
        )),
    ...(isSame(kubelet[0], kubelet[1])
      ? []
      : differences(
          facts,
          'kubelet',
          ...kubelet.map(([config, flags]) => (config && flags ? kubeletSettings(config, flags) : undefined)),
        )),
  ];
}

export function fixedSettingProblems({ name: host }: Machine, changes: SettingChange[]): Problem[] {
  return changes
    .filter(({ radius }) => radius === 'fixed')
    .map(({ of, name }) => ({
      code: 'immutable-setting',
      host,
      message: `The ${of} setting ${name} cannot change on a running node: its containers would go on beside new ones.`,
      next: `Change it back. Or move one node at a time: kubewright remove ${host}, then apply --limit ${host}.`,
    }));
}

const CHECKPOINTS: [RegExp, string][] = [
  [
    /^(cpuManagerPolicy|reservedSystemCPUs|(kube|system)Reserved\.cpu|--(cpu-manager|reserved-cpus|\w+-reserved))/,
    'cpu_manager_state',
  ],
  [/^(memoryManagerPolicy|reservedMemory|--(memory-manager|reserved-memory))/, 'memory_manager_state'],
];

/** The kubelet's checkpoints that it would refuse to start with after these changes. */
export function staleCheckpoints(changes: SettingChange[]): string[] {
  return CHECKPOINTS.filter(([names]) => changes.some(({ of, name }) => of === 'kubelet' && names.test(name))).map(
    ([, file]) => `/var/lib/kubelet/${file}`,
  );
}
