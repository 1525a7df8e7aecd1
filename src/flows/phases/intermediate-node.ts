import { parseDocument } from 'yaml';
import { isMapping } from '../../base/merge.js';
import { CGROUP_V2_MINOR, isBehind, minorOf } from '../../cluster/versions.js';
import { acceptsContainerd } from '../../cluster/versions/containerd.js';
import { isOutdated, objectionOf, optionsIn, withoutOptions, type Options } from '../../cluster/versions/options.js';
import type { Component, Program } from '../../components/component.js';
import { containerdComponent } from '../../components/containerd.js';
import { kubeletComponent } from '../../components/kubelet.js';
import type { Machine } from '../../components/machine.js';
import type { Change } from '../../components/reconcile.js';
import type { Installed } from '../../observe/facts.js';
import type { Planning } from '../../planning/builder.js';
import type { PlanInputs } from '../../planning/inputs.js';
import { installedVersion } from '../../planning/installed.js';
import type { Stage } from '../../planning/upgrade-path.js';

function containerdAt({ settings, localFiles }: PlanInputs, machine: Machine, containerd: string): Component {
  const component = containerdComponent(
    machine,
    { ...settings, versions: { ...settings.versions, containerd } },
    localFiles,
  );
  // runc moves at the end, with the control plane's record of it.
  return { ...component, programs: component.programs.filter(({ artifact }) => artifact.name !== 'runc') };
}

export function containerdPrograms(inputs: PlanInputs, machine: Machine, version: string): Program[] {
  return containerdAt(inputs, machine, version).programs;
}

/** The flags and gates that the kubelet has now, read from the component's files on the host. */
function presentOptions({ files }: Installed, kubelet: Component): Options {
  const textOf = (ending: string): string =>
    files[kubelet.files.find(({ path }) => path.endsWith(ending))?.path ?? '']?.content ?? '';
  const flags = [...textOf('.service').matchAll(/--([\w-]+)=([^"\\$\n]*)/g)];
  const config: unknown = parseDocument(textOf('kubewright.conf')).toJS();
  const args = Object.fromEntries(flags.map(([, name = '', value = '']) => [name, value.trim()]));
  return { kubelet: { args, config: isMapping(config) ? config : {} } };
}

function kubeletChange({ builder, settings }: Planning, machine: Machine, version: string): Change | undefined {
  const kubernetes = withoutOptions(settings.kubernetes, (option) => objectionOf(option, version) !== undefined);
  const kubelet = kubeletComponent(machine, { ...settings, kubernetes: { ...kubernetes, version } }, true);
  const outdated = optionsIn(presentOptions(builder.installedOn(machine), kubelet)).some((option) =>
    isOutdated(option, version),
  );
  // This version would not start on the old settings, so it gets as much of the file's as it knows.
  if (outdated || (!machine.facts.cgroupV2 && minorOf(version) >= CGROUP_V2_MINOR))
    return builder.recordChange(machine, kubelet);
  return builder.recordChange(machine, { ...kubelet, files: [] }, 'keep the rest');
}

/** On the way to the target only the programs change: the file's settings may be unknown to versions in between. */
export function intermediateChanges(planning: Planning, machine: Machine, stage: Stage): (Change | undefined)[] {
  const { builder, settings } = planning;
  const installed = builder.installedOn(machine);
  const runtime = installedVersion(installed, 'containerd');
  const movesRuntime = isBehind(runtime, stage.containerd);
  const accepts = (containerd: string): boolean => acceptsContainerd(stage.kubernetes, containerd);
  // A kubelet that lags behind the control planes waits for the stage that brings a containerd for its new version.
  const waits =
    !accepts(movesRuntime ? stage.containerd : (runtime ?? stage.containerd)) && accepts(settings.versions.containerd);
  return [
    movesRuntime
      ? builder.recordChange(
          machine,
          { ...containerdAt(planning, machine, stage.containerd), files: [] },
          'keep the rest',
        )
      : undefined,
    isBehind(installedVersion(installed, 'kubelet'), stage.kubernetes) && !waits
      ? kubeletChange(planning, machine, stage.kubernetes)
      : undefined,
  ];
}
