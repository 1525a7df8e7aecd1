import { hostAsset } from '../base/shell.js';
import { POOL_LABEL } from '../cluster/azure/pools.js';
import { CONFIG } from '../cluster/layout.js';
import type { Host, Settings } from '../cluster/settings.js';
import { file, type Component } from './component.js';
import { CONTAINERD_UNIT } from './containerd.js';
import { KUBELET_UNIT } from './kubelet.js';
import { UNIT_DIRECTORY, unitFile } from './systemd.js';

const UNIT = 'kubewright-disks.service';
const SCRIPT = `${CONFIG}/disks.sh`;

/** The data disks of the host's pool. A unit mounts them at each boot, so /etc/fstab is not edited. */
export function disksComponent({ labels }: Host, { azure }: Settings): Component | undefined {
  const disks = azure?.pools[labels?.[POOL_LABEL] ?? '']?.disks ?? [];
  if (disks.length === 0) return undefined;
  // Without its disk a service would write to the folder beneath. Requires= would also restart it with this unit.
  const guard = `[Unit]\nAfter=${UNIT}\n\n[Service]\nExecStartPre=/bin/bash ${SCRIPT} known\n`;
  return {
    name: 'disks',
    title: 'data disks',
    programs: [],
    files: [
      file(`${CONFIG}/disks`, disks.map(({ mount }, lun) => `${lun} ${mount}\n`).join(''), UNIT),
      file(SCRIPT, hostAsset('disks.sh'), UNIT),
      ...[CONTAINERD_UNIT, KUBELET_UNIT].map((name) =>
        file(`${UNIT_DIRECTORY}/${name}.d/kubewright-disks.conf`, guard),
      ),
      unitFile(UNIT, {
        Unit: { Description: 'Data disks for Kubernetes', After: 'local-fs.target' },
        Service: { Type: 'oneshot', RemainAfterExit: 'yes', ExecStart: `/bin/bash ${SCRIPT}` },
      }),
    ],
    units: [{ name: UNIT, running: true, harmless: true }],
  };
}
