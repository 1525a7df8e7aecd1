import { chmodSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { ensureModules } from '../../../src/lab/machine/modules.js';
import { writeAt } from '../../support/oci-archive.js';

/** A made-up machine, whose modprobe notes what it loads. */
function machine(options: { paths?: string[]; builtIn?: string[]; lacks?: string; monolithic?: boolean }) {
  const root = mkdtempSync(join(tmpdir(), 'kubewright-kernel-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const [modprobe, log] = [join(root, 'modprobe'), join(root, 'log')];
  const refusal = `case $1 in ${options.lacks ?? 'none'}) echo "Module $1 not found" >&2; exit 1;; esac`;
  writeAt(modprobe, `#!/bin/sh\n${refusal}\necho "$1" >>'${log}'\n`);
  chmodSync(modprobe, 0o755);
  for (const path of options.paths ?? []) mkdirSync(join(root, path), { recursive: true });
  if (options.builtIn) writeAt(join(root, 'lib/modules/6.8.0/modules.builtin'), options.builtIn.join('\n'));
  if (!options.monolithic) writeAt(join(root, 'proc/modules'), '');
  const said: string[] = [];
  return {
    said,
    ensure: (vm?: 'emulated') => ensureModules(vm, (line) => said.push(line), { root, release: '6.8.0', modprobe }),
    loaded: () => (existsSync(log) ? readFileSync(log, 'utf8').trim().split('\n') : []),
  };
}

const missing = (...names: string[]) => ({
  problems: names.map((name) => ({
    code: 'lab-module-missing',
    message: expect.stringContaining(` ${name},`),
    evidence: [`Module ${name} not found`],
  })),
});

describe.runIf(process.platform === 'linux')("the lab's kernel modules", () => {
  it('are loaded, unless they are loaded or built in', async () => {
    const stock = machine({ paths: ['sys/module/bridge'], builtIn: ['kernel/net/nf-nat.ko', 'kernel/net/veth.ko'] });
    await stock.ensure();
    expect(stock.loaded()).toEqual(expect.arrayContaining(['br_netfilter', 'overlay', 'vxlan', 'nf_tables']));
    for (const name of ['bridge', 'nf_nat', 'veth']) expect(stock.loaded()).not.toContain(name);
    expect(stock.said).toContain('Loaded the kernel module br_netfilter on this machine');
  });

  it('are all named when they cannot be had', async () => {
    const { ensure } = machine({ builtIn: [], lacks: 'br_netfilter|nf_tables' });
    await expect(ensure()).rejects.toMatchObject(missing('br_netfilter', 'nf_tables'));
  });

  it('do not stop a lab when only Calico needs them', async () => {
    const { ensure, said } = machine({ builtIn: [], lacks: 'vxlan' });
    await ensure();
    expect(said).toContainEqual(expect.stringMatching(/cannot load .* vxlan, .* Calico/));
  });

  it('are judged by /proc where the kernel has no folder of modules', async () => {
    const paths = ['proc/sys/net/netfilter/nf_conntrack_max'];
    await expect(machine({ paths, lacks: '*' }).ensure()).rejects.toMatchObject(missing('br_netfilter'));
    await expect(machine({ paths: [...paths, 'proc/sys/net/bridge'], lacks: '*' }).ensure()).resolves.toBeUndefined();
  });

  it('are never loaded into a kernel that takes none', async () => {
    const { ensure, loaded } = machine({ monolithic: true, paths: ['sys/module/nf_conntrack'] });
    await expect(ensure()).rejects.toThrow('br_netfilter');
    expect(loaded()).toEqual([]);
  });

  it('are only those of the switch for virtual machines', async () => {
    const { ensure, loaded } = machine({ builtIn: [], lacks: 'br_netfilter' });
    await ensure('emulated');
    expect(loaded()).toEqual(['bridge', 'veth', 'tun']);
  });
});
