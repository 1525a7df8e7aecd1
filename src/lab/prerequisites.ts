import { Refusal } from '../base/errors.js';
import type { LabRecord } from './record.js';
import { exists, isInstalled, run, withLock } from './system.js';

/** Each program that the lab runs, and the package that has it. */
const PROGRAMS: Record<string, string> = {
  'apt-ftparchive': 'apt-utils',
  gpg: 'gpg',
  ip: 'iproute2',
  mmdebstrap: 'mmdebstrap',
  modprobe: 'kmod',
  patchelf: 'patchelf',
  readelf: 'binutils',
  runc: 'runc',
  'ssh-keygen': 'openssh-client',
};

const VM_PROGRAMS: Record<string, string> = {
  mke2fs: 'e2fsprogs',
  'qemu-img': 'qemu-utils',
  'qemu-system-x86_64': 'qemu-system-x86',
};

export function requireRoot(): void {
  if (process.platform !== 'linux') {
    const message = 'The lab needs Linux, because its hosts share the kernel of this machine.';
    throw new Refusal([{ code: 'lab-unsupported', message, next: 'Run it in a Debian or Ubuntu virtual machine.' }]);
  }
  if (process.geteuid?.() !== 0) {
    const message = 'The lab needs root, to make namespaces, cgroups and network links.';
    throw new Refusal([{ code: 'lab-needs-root', message, next: 'Run the same command with sudo.' }]);
  }
}

export async function installPrerequisites(report: (message: string) => void, vm?: LabRecord['vm']): Promise<void> {
  if (vm && process.arch !== 'x64') {
    const message = "The lab's virtual machines run only on amd64.";
    throw new Refusal([{ code: 'lab-unsupported', message, next: 'Leave out --vm.' }]);
  }
  await withLock("this machine's packages", async () => {
    const missing = await missingPackages({ ...PROGRAMS, ...(vm && VM_PROGRAMS) });
    if (missing.length === 0) return;
    if (!(await isInstalled('apt-get'))) {
      const message = `The lab needs ${missing.join(', ')}, and this machine has no apt to install them with.`;
      throw new Refusal([{ code: 'lab-unsupported', message, next: 'Install them, or use Debian or Ubuntu.' }]);
    }
    report(`Installing ${missing.join(', ')} on this machine`);
    const env = { DEBIAN_FRONTEND: 'noninteractive' };
    await run('apt-get', ['update'], { env });
    await run('apt-get', ['install', '-y', '--no-install-recommends', '-o', 'DPkg::Lock::Timeout=300', ...missing], {
      env,
    });
  });
}

async function missingPackages(programs: Record<string, string>): Promise<string[]> {
  const missing: string[] = [];
  for (const [program, name] of Object.entries(programs)) {
    if (!(await isInstalled(program))) missing.push(name);
  }
  if (!(await exists('/usr/share/keyrings/debian-archive-keyring.gpg'))) missing.push('debian-archive-keyring');
  return missing;
}
