import { describe, expect, it } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { settingsOf } from '../../../src/cluster/settings.js';
import { controlPlaneComponent, controlPlaneRecord } from '../../../src/components/control-plane.js';
import { kubeletComponent } from '../../../src/components/kubelet.js';
import { proxyEnvironment } from '../../../src/components/machine.js';
import { osComponent } from '../../../src/components/os.js';
import { nodeNeedsOf } from '../../../src/features/index.js';
import { blankFacts, fileOf, hostNamed } from '../planning/site.js';

const settingsWith = (edit = {}, hosts = 'cp1') => settingsOf({ spec: fileOf(hosts, edit), defaults: {} });
const machineWith = (facts = {}) => ({
  ...hostNamed('cp1'),
  nodeAddresses: ['198.19.1.1'],
  needs: nodeNeedsOf(settingsWith()),
  facts: { ...blankFacts('cp1'), ...facts },
});
const contentOf = ({ files }, part) => files.find(({ path }) => path.includes(part)).content;

function kubeadmDocuments(machine, edit) {
  const localFiles = { externalEtcd: {}, registries: {} };
  const record = controlPlaneRecord(settingsWith(edit), { etcdEndpoints: [], keys: [], localFiles });
  const text = contentOf(controlPlaneComponent(machine, record, localFiles), 'kubeadm.yaml');
  return parseAllDocuments(text, { version: '1.1' }).map((document) => document.toJS());
}

describe('the files of a host', () => {
  it('name the node and its node address, never its SSH address or the runtime’s default', () => {
    expect(contentOf(kubeletComponent(machineWith(), settingsWith(), true), 'kubelet.service')).toMatch(
      /--hostname-override=cp1\s[^]*--node-ip=198\.19\.1\.1\s/,
    );
    expect(kubeadmDocuments(machineWith())[0]).toMatchObject({
      localAPIEndpoint: { advertiseAddress: '198.19.1.1' },
      nodeRegistration: { name: 'cp1', criSocket: 'unix:///run/containerd/containerd.sock' },
    });
  });

  it('lead to the API by an endpoint that outlasts any control plane', () => {
    expect(kubeadmDocuments(machineWith())[1]).toMatchObject({
      controlPlaneEndpoint: '127.0.0.1:7443',
      apiServer: { certSANs: expect.arrayContaining(['127.0.0.1']) },
    });
  });

  it('keep text as text for a YAML 1.1 reader', () => {
    const [init, cluster] = kubeadmDocuments(
      { ...machineWith(), name: 'no' },
      { kubernetes: { scheduler: { args: { mode: 'on' } } } },
    );
    expect([init.nodeRegistration.name, cluster.scheduler.extraArgs.at(-1)]).toEqual([
      'no',
      { name: 'mode', value: 'on' },
    ]);
  });

  it('give the kubelet the servers behind the systemd-resolved stub', () => {
    const machine = machineWith({ nameservers: ['127.0.0.53'], resolvedNameservers: ['198.19.0.53'] });
    const config = parse(contentOf(kubeletComponent(machine, settingsWith(), true), 'kubelet.conf.d'));
    expect(config.resolvConf).toBe('/run/systemd/resolve/resolv.conf');
  });

  it('bring modules, sysctls and the swap setting back at each boot, before the kubelet', () => {
    const os = osComponent(machineWith(), settingsWith());
    expect(contentOf(os, '/etc/modules-load.d/')).toContain('br_netfilter\n');
    expect(contentOf(os, '/etc/sysctl.d/')).toContain('net.ipv4.ip_forward=1\n');
    expect(contentOf(os, 'os.env')).toContain('SWAP=disable\n');
    expect(contentOf(os, '.service')).toMatch(/After=.*swap\.target[^]*WantedBy=multi-user\.target/);
    expect(contentOf(kubeletComponent(machineWith(), settingsWith(), true), 'kubelet.service')).toMatch(
      /^After=.*kubewright-os\.service/m,
    );
  });

  it('exempt the cluster’s ranges from a proxy, whichever hosts there are', () => {
    const edit = { proxy: { http: 'http://proxy.example.test:3128' } };
    const environment = proxyEnvironment(settingsWith(edit));
    expect(environment.NO_PROXY.split(',')).toEqual(expect.arrayContaining(['10.244.0.0/16', '10.96.0.0/12']));
    expect(proxyEnvironment(settingsWith(edit, 'cp1 cp2 w1'))).toEqual(environment);
  });
});
