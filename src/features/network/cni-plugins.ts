import type { Settings } from '../../cluster/settings.js';
import type { Component } from '../../components/component.js';
import { artifactFor, type Machine } from '../../components/machine.js';

/** A pod network's component with nothing but these of the standard CNI plugins. */
export function cniPluginsComponent(machine: Machine, settings: Settings, plugins: string[]): Component {
  const artifact = artifactFor(machine, 'cni-plugins', settings.versions.cniPlugins);
  const programs = plugins.map((name) => ({ artifact, file: name, directory: '/opt/cni/bin', copy: true }));
  return { name: 'pod-network', title: 'the pod network', programs, files: [], units: [] };
}
