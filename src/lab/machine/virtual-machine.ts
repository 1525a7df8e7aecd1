import { mkdir, readFile, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { gatewayAddress } from '../layout.js';
import { ownedName, type LabHost, type LabRecord } from '../record.js';
import { daemonPids, stopDaemon } from '../services/daemon.js';
import { run } from '../system.js';
import { diskOf } from './disk.js';
import { bootFolder, type Machine } from './machine.js';
import { hardwareAddress, plugInTap, switchNamespace, tapOf } from './network.js';

const CPUS = 2;
const MEMORY = '3G';

// QEMU takes the host's title as its first argument, by which it is found again, as the lab's servers are.
const START = 'exec -a "$0" qemu-system-x86_64 "$@" < /dev/null >> console.log 2>&1';

const KERNEL_OPTIONS = [
  ...['console=ttyS0', 'quiet', 'panic=10', 'net.ifnames=0'],
  // These save time under emulation.
  ...['mitigations=off', 'cryptomgr.notests', 'no_timer_check', 'tsc=reliable', 'init_on_alloc=0'],
];

/** All paths are relative to the boot folder, because QEMU would split a path at its commas. */
export function qemuArguments(lab: LabRecord, host: LabHost, uuid: string): string[] {
  // QEMU takes the first accelerator that works. Emulated vector instructions are slower than none, hence the old CPU.
  const processor = lab.vm === 'emulated' ? ['-cpu', 'Nehalem'] : ['-cpu', 'max', '-accel', 'kvm'];
  const network = [`lab_address=${host.address}/24`, `lab_gateway=${gatewayAddress(lab)}`];
  return [
    ...['-nodefaults', '-no-user-config', '-display', 'none', '-daemonize', '-uuid', uuid],
    ...[...processor, '-accel', 'tcg,thread=multi', '-machine', 'q35,sata=off,smbus=off'],
    ...['-smp', String(CPUS), '-m', MEMORY],
    ...['-kernel', '../disk/image/vmlinuz', '-initrd', '../disk/image/initrd'],
    ...['-append', [...KERNEL_OPTIONS, ...network].join(' ')],
    ...['-chardev', 'file,id=console,path=console.log,append=on', '-serial', 'chardev:console'],
    ...['-drive', 'if=virtio,format=qcow2,discard=unmap,file=../disk/root.qcow2'],
    ...['-drive', 'if=virtio,format=raw,readonly=on,file=../disk/identity.tar'],
    ...['-netdev', `tap,id=lab,ifname=${tapOf(host)},script=no,downscript=no`],
    ...['-device', `virtio-net-pci,netdev=lab,romfile=,mac=${hardwareAddress(host.address)}`],
    ...['-device', 'virtio-rng-pci'],
  ];
}

/** A QEMU guest with its own kernel, on a copy-on-write layer over the image's disk. */
export const virtualMachine: Machine = {
  pid: async (lab, host) => (await daemonPids(ownedName(lab, host.name)))[0],

  async format(lab, disk) {
    await symlink(lab.hostImage, join(disk, 'image'));
    await run('qemu-img', ['create', '-q', '-f', 'qcow2', '-F', 'raw', '-b', 'image/disk', 'root.qcow2'], {
      cwd: disk,
    });
    await run('tar', ['-cf', 'identity.tar', '-C', 'files', '.'], { cwd: disk });
  },

  async start(lab, host) {
    const folder = bootFolder(lab, host);
    await mkdir(folder);
    const uuid = (await readFile(join(diskOf(lab, host), 'files/etc/product-uuid'), 'utf8')).trim();
    const command = ['bash', '-c', START, ownedName(lab, host.name), ...qemuArguments(lab, host, uuid)];
    await run('nsenter', [`--net=${switchNamespace(lab)}`, ...command], { cwd: folder });
    await plugInTap(lab, host);
  },

  kill: (lab, host) => stopDaemon(ownedName(lab, host.name)),

  bootTimeoutMs: 600_000,
  needs: `A virtual machine needs /dev/net/tun and ${MEMORY}B of memory.`,
};
