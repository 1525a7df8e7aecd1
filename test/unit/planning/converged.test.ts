import { describe, expect, it } from 'vitest';
import { changedHosts, codes, ids, inOrder, restarting, stepOf, warningCodes } from './reading.js';
import { EXTERNAL, fileOf, Site } from './site.js';

describe('a cluster that matches its file', () => {
  it.each([
    ['one host', 'cp1', {}],
    ['stacked etcd', 'cp1 cp2 cp3 w1 w2', {}],
    ['dedicated etcd', 'cp1 cp2 e1 e2 e3 w1', {}],
    ['external etcd', 'cp1 cp2 w1', EXTERNAL],
    ['a load balancer', 'cp1 w1', { kubernetes: { endpoint: 'api.example.test:6443' } }],
    ['encryption and auditing', 'cp1 cp2 cp3', { kubernetes: { encryption: { key: 'first' }, audit: {} } }],
  ])('needs no step: %s', (_, names, settings) => {
    const file = fileOf(names, settings);
    expect(Site.converged(file).plan(file)).toMatchObject({ steps: [], problems: [], warnings: [] });
  });

  it('needs no step when the hosts are listed in another order', () => {
    const site = Site.converged(fileOf('cp1 cp2 cp3 w1'));
    expect(site.plan(fileOf('w1 cp3 cp1 cp2'))).toMatchObject({ steps: [], problems: [] });
  });

  it('keeps the versions, ranges and key that the file stops naming', () => {
    const settings = {
      versions: { containerd: '1.7.24' },
      network: { pods: ['10.40.0.0/16'] },
      kubernetes: { encryption: { key: 'first' } },
    };
    const site = Site.converged(fileOf('cp1 w1', settings));
    expect(site.plan(fileOf('cp1 w1'))).toMatchObject({ steps: [], problems: [] });
  });

  it('only warns of a control plane that is down', () => {
    const file = fileOf('cp1 cp2 cp3 w1');
    const plan = Site.converged(file).stop('cp1').plan(file);
    expect([ids(plan), codes(plan), warningCodes(plan)]).toEqual([[], [], ['host-unreachable']]);
  });
});

describe('drift', () => {
  const file = fileOf('cp1 cp2 cp3 w1 w2');

  it('shows a file that was edited by hand, and repairs only that', () => {
    const site = Site.converged(file);
    const config = site.facts('w1').installed.files['/etc/containerd/config.toml'];
    Object.assign(config, { content: `${config.content}oom_score = 5\n`, digest: 'other' });
    const plan = site.plan(file);
    expect(plan.steps).toMatchObject([{ id: 'w1/update', restarts: ['containerd'] }, { id: 'w1/check' }]);
    expect(plan.steps[0].diff).toContain('-oom_score = 5');
  });

  it('shows an edited manifest before replacing it', () => {
    const site = Site.converged(file);
    site.facts('cp2').manifests['kube-scheduler'].actual += '  priority: 7\n';
    const plan = site.plan(file);
    expect(plan.steps).toMatchObject([{ id: 'cp2/control-plane', restarts: ['kube-scheduler'] }, { id: 'check' }]);
    expect(plan.steps[0].diff).toContain('-  priority: 7');
  });

  it.each([
    [{ swapOn: true }, 'swap is on'],
    [{ driftedSysctls: ['net.ipv4.ip_forward'] }, 'net.ipv4.ip_forward'],
  ])('applies the OS settings again for %o', (facts, reason) => {
    const plan = Site.converged(file).alter('w2', facts).plan(file);
    expect(ids(plan)).toEqual(['w2/os', 'check']);
    expect(stepOf(plan, 'w2/os').reason).toContain(reason);
  });

  it('revokes the tokens and releases the cordon that a killed run left', () => {
    const site = Site.converged(file);
    site.cluster.tokens = ['bootstrap-token-abcdef'];
    Object.assign(site.node('w1'), { cordoned: true, cordonedByUs: true });
    site.node('w2').cordoned = true;
    expect(ids(site.plan(file))).toEqual(['revoke-tokens', 'w1/uncordon']);
  });

  it('brings a control plane back before it plans anything else', () => {
    const site = Site.converged(file).alter('cp2', { listening: {} });
    const plan = site.plan(fileOf('cp1 cp2 cp3 w1 w2 w3'));
    expect([changedHosts(plan), plan.continues]).toEqual([['cp2'], true]);
  });
});

describe('changed settings', () => {
  const names = 'cp1 cp2 cp3 w1 w2';
  const planWith = (kubernetes) => Site.converged(fileOf(names)).plan(fileOf(names, { kubernetes }));

  it('restart only the static pod that they concern, on one control plane at a time', () => {
    const plan = planWith({ scheduler: { args: { v: '4' } } });
    expect(restarting(plan)).toEqual(['cp1/control-plane', 'cp2/control-plane', 'cp3/control-plane']);
    expect(inOrder(plan, [...restarting(plan), 'settings'])).toBe(true);
    expect(stepOf(plan, 'cp1/control-plane').restarts).toEqual(['kube-scheduler']);
  });

  it('restart kubelets in turn, without a drain', () => {
    const plan = planWith({ kubelet: { config: { maxPods: 50 } } });
    expect(plan.steps).toMatchObject(
      names.split(' ').flatMap((host) => [{ host, restarts: ['kubelet'] }, { id: `${host}/check` }]),
    );
    expect(inOrder(plan, ids(plan))).toBe(true);
  });

  it('bring a new key to every API server before one writes with it, and rewrite Secrets last', () => {
    const order = ['read-key', 'control-plane'].flatMap((step) => ['cp1', 'cp2', 'cp3'].map((cp) => `${cp}/${step}`));
    expect(inOrder(planWith({ encryption: { key: 'first' } }), [...order, 'secrets'])).toBe(true);
  });
});
