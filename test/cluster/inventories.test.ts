import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { merge } from '../../src/base/merge.js';
import { MAIN, useRig } from '../support/rig.js';

const rig = useRig({ controlPlanes: 1, workers: 2, kubernetes: ['1.33.4', '1.34.3'] });
const INVENTORY = 'inventory/prod/hosts.yaml';
const SUDO_PASSWORD = 'open-sesame';

function save(path: string, content: unknown) {
  const full = join(rig.lab.directory, path);
  mkdirSync(dirname(full), { recursive: true });
  writeFileSync(full, typeof content === 'string' ? content : stringify(content));
}

/** What the lab's artifacts need, in the variable that carries native settings. */
function labSettings() {
  const { versions, artifacts, preflight, network, kubernetes } = rig.spec as Record<string, Record<string, unknown>>;
  return {
    kubewright: {
      versions,
      artifacts,
      preflight,
      network,
      kubernetes: { kubeProxy: { config: (kubernetes!.kubeProxy as { config: unknown }).config } },
      ssh: { configFile: rig.lab.sshConfig },
    },
  };
}

function saveKubespray(workers: Record<string, string>) {
  const hosts = Object.fromEntries(
    Object.entries({ Master1: 'cp1', ...workers }).map(([name, host]) => [name, { ansible_host: rig.address(host) }]),
  );
  const group = (names: string[]) => ({ hosts: Object.fromEntries(names.map((name) => [name, null])) });
  save(INVENTORY, {
    all: {
      hosts,
      children: {
        kube_control_plane: group(['Master1']),
        etcd: group(['Master1']),
        kube_node: group(Object.keys(workers)),
      },
    },
  });
}

async function playbook(name: string, ...args: string[]) {
  const { exitCode, all } = await rig.kubewright(['playbook', name, '-b', '-i', INVENTORY, ...args], {
    KUBEWRIGHT_SUDO_PASSWORD: SUDO_PASSWORD,
  });
  expect(exitCode, all).toBe(0);
}

describe('a Kubespray inventory, by playbook alone', () => {
  it('installs, with etcd on its own and iptables in place of IPVS', async () => {
    saveKubespray({ worker1: 'w1' });
    save('inventory/prod/group_vars/all/all.yml', { ansible_user: 'ops', ...labSettings() });
    save(
      'inventory/prod/group_vars/k8s_cluster/k8s-cluster.yml',
      'kube_version: 1.33.4\ndns_domain: "{{ cluster_name }}"\ncluster_name: cluster.local\n',
    );
    await playbook('cluster.yml');
    expect(await rig.nodes()).toEqual({ master1: 'Ready v1.33.4', worker1: 'Ready v1.33.4' });
    expect(await rig.kubectl('get service kubernetes -o jsonpath={.spec.clusterIP}')).toBe('10.233.0.1');
    expect(await rig.on('cp1', 'systemctl is-active kubewright-etcd')).toBe('active');
  });

  it('scales, and never upgrades on the way', async () => {
    saveKubespray({ worker1: 'w1', worker2: 'w2' });
    for (const name of ['scale.yml', 'cluster.yml']) {
      expect(
        (await rig.kubewright(['playbook', name, '-b', '-i', INVENTORY, '-e', 'kube_version=1.34.3'])).exitCode,
      ).toBe(2);
    }
    await playbook('scale.yml', '--limit=worker2');
    expect((await rig.nodes()).worker2).toBe('Ready v1.33.4');
  });

  it('upgrades one hand-cordoned worker alone, from a machine that has never seen the cluster', async () => {
    await playbook('upgrade-cluster.yml', '-e', 'kube_version=v1.34.3', '--limit', 'kube_control_plane:worker2');
    await rig.kubectl('cordon worker1');
    await rig.kubectl('-n kube-system rollout status deployment/coredns');
    await Promise.all(
      ['cp1', 'w1', 'w2'].map((host) =>
        rig.on(host, "echo 'ops ALL=(ALL) ALL' >$(grep -l ^ops /etc/sudoers.d/*); chpasswd", `ops:${SUDO_PASSWORD}\n`),
      ),
    );
    // The drain may move a CoreDNS pod to another node, which is the cluster's doing.
    const traces = (host: string) =>
      rig.on(
        host,
        "find /etc/kube* /opt/kubewright /var/lib/kubewright -type f -printf '%p %T@\\n' | sort; pgrep -l 'kube|etcd|haproxy'; pgrep -x containerd",
      );
    const before = await Promise.all(['cp1', 'w2'].map(traces));

    const command = `${process.execPath} ${MAIN} playbook upgrade-cluster.yml --become --become-user=root -i ${INVENTORY} -K -e kube_version=v1.34.3 --limit "worker1"`;
    const env = { KUBEWRIGHT_STATE_DIR: rig.path('other-state'), KUBEWRIGHT_CACHE_DIR: rig.path('other-cache') };
    const terminal = execa('script', ['-qec', `stty cols 120 rows 40; ${command}`, '/dev/null'], {
      cwd: rig.lab.directory,
      env,
      reject: false,
    });
    let screen = '';
    terminal.stdout.on('data', (chunk) => (screen += chunk));
    await expect.poll(() => screen, { timeout: 30_000 }).toMatch(/password/i);
    terminal.stdin.write(`${SUDO_PASSWORD}\r`);
    expect((await terminal).exitCode, screen).toBe(0);

    expect(screen).not.toContain(SUDO_PASSWORD);
    expect(await rig.nodes()).toEqual({
      master1: 'Ready v1.34.3',
      worker1: 'Ready,SchedulingDisabled v1.34.3',
      worker2: 'Ready v1.34.3',
    });
    expect(await Promise.all(['cp1', 'w2'].map(traces))).toEqual(before);
  });

  it('removes a node and resets', async () => {
    await playbook('remove-node.yml', '-e', 'node=worker1', '-e', 'skip_confirmation=true');
    expect(Object.keys(await rig.nodes())).toEqual(['master1', 'worker2']);
    await playbook('reset.yml', '-e', 'reset_confirmation=yes');
    for (const host of ['cp1', 'w1', 'w2'])
      expect(await rig.on(host, 'ls -d /var/lib/kubewright /var/lib/etcd 2>/dev/null; true')).toBe('');
  });
});

describe('a kubeasz folder, on the hosts that were reset', () => {
  const saveKubeasz = (etcd: string[]) => {
    const master = `${rig.address('cp1')} k8s_nodename='master-01'`;
    save(
      'k8s-01/hosts',
      `[etcd]\n${etcd.map((host) => rig.address(host)).join('\n')}\n[kube_master]\n${master}\n[kube_node]\n${master}\n[all:vars]\nPROXY_MODE="iptables"\n`,
    );
  };
  const members = async () =>
    JSON.parse((await rig.kubewright(['status', '-f', 'k8s-01', '-o', 'json'])).stdout).etcd.members.filter(
      ({ health }) => health === 'healthy',
    ).length;

  it('installs with three dedicated etcd members', async () => {
    saveKubeasz(['cp1', 'w1', 'w2']);
    save('k8s-01/config.yml', merge({ K8S_VER: '1.34.3', metricsserver_install: 'no' }, labSettings()));
    await rig.succeed(['apply', '-f', 'k8s-01']);
    expect(await rig.nodes()).toEqual({ 'master-01': 'Ready v1.34.3' });
    expect(await members()).toBe(3);
    await rig.expectConverged('-f', 'k8s-01');
  });

  it('takes the etcd role off a control plane and leaves the rest of it', async () => {
    saveKubeasz(['w1', 'w2']);
    await rig.succeed(['apply', '--prune', '-f', 'k8s-01']);
    expect(await members()).toBe(2);
    expect(await rig.on('cp1', 'ls /usr/local/bin | grep -E "^(etcd|kubelet)$"')).toBe('kubelet');
    await rig.expectConverged('-f', 'k8s-01');
  });

  it('keeps a dedicated etcd that is outside the limit of a reset, and refuses to build on its data', async () => {
    await rig.succeed(['reset', '-f', 'k8s-01', '--limit', 'control-plane']);
    const { exitCode, error } = await rig.change(['apply', '-f', 'k8s-01']);
    expect([exitCode, error]).toMatchObject([2, { code: 'etcd-stale-data', next: expect.stringContaining('restore') }]);
    expect((await rig.plan('-f', 'k8s-01', '--wipe-etcd')).steps.map(({ id }) => id)).toEqual(
      expect.arrayContaining(['snapshot', 'wipe-etcd']),
    );
  });
});
