import { describe, expect, it } from 'vitest';
import { fileOf, Site } from './site.js';

const HOSTS = 'cp1 w1';
const fileWith = (word) =>
  fileOf(HOSTS, {
    ssh: { password: `${word}-ssh`, sudoPassword: `${word}-sudo` },
    proxy: { http: `http://ann:${word}-proxy@proxy.example.test:3128` },
    artifacts: { registries: { 'registry.example.test': { username: 'ann', password: `${word}-registry` } } },
    etcd: { mode: 'external', endpoints: ['https://etcd.example.test:2379'], caFile: 'a', certFile: 'b', keyFile: 'c' },
  });
const localFilesWith = (word) => ({
  externalEtcd: { ca: 'ca', cert: 'cert', key: `${word}-key` },
  registries: { 'registry.example.test': { password: `${word}-registry` } },
});
const shown = ({ steps, problems, warnings }) => JSON.stringify([steps, problems, warnings]);

describe('a plan shows no secret', () => {
  it('for an install', () => {
    const site = Object.assign(new Site(), { localFiles: localFilesWith('hush') });
    site.etcd = { health: 'healthy', members: [], routes: [], data: { count: 0, nested: [], users: [] } };
    const text = shown(site.plan(fileWith('hush')));
    expect(text).toContain('cp1/init');
    expect(text).not.toContain('hush');
  });

  it('when secrets change', () => {
    const site = Site.converged(fileWith('hush-old'), localFilesWith('hush-old'));
    site.localFiles = localFilesWith('hush-new');
    const text = shown(site.plan(fileWith('hush-new')));
    for (const name of ['proxy.env', 'config.toml', 'client.key']) expect(text).toContain(name);
    expect(text).not.toContain('hush');
  });

  it('when secrets are taken out of the file', () => {
    const { proxy, artifacts, ...plain } = fileWith('hush');
    expect([proxy, artifacts]).not.toContain(undefined);
    const text = shown(Site.converged(fileWith('hush'), localFilesWith('hush')).plan(plain));
    expect(text).toContain('config.toml');
    expect(text).not.toContain('hush');
  });
});
