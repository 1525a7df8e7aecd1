import { join } from 'node:path';
import { parse } from 'smol-toml';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { Registries } from '../../../src/bundle/registries.js';
import { CRI } from '../../../src/cluster/containerd-config.js';
import { settingsOf } from '../../../src/cluster/settings.js';
import { containerdComponent } from '../../../src/components/containerd.js';
import { textDiff } from '../../../src/components/reconcile.js';
import { load } from '../../../src/formats/load.js';
import { redact } from '../../../src/formats/redact.js';
import { clusterFileOf } from '../../../src/formats/write.js';
import { pullImage } from '../../../src/bundle/pull.js';
import { scratch, serve, sha256 } from '../artifacts/servers.js';
import { blankFacts, hostNamed } from '../planning/site.js';
import { fixture, loadFiles, loadVars, settingsIn } from './files.js';

const MARK = 'Zq7marked';

/** What validate and init --from print. */
function printed({ cluster, problems, ignored, inventory }) {
  const shown = redact(settingsOf(cluster), inventory.secrets);
  return JSON.stringify([shown, problems, ignored]) + clusterFileOf(cluster, 'here', ignored, inventory.secrets);
}

const cri = (table) => ({ containerd: { config: { plugins: { [CRI]: table } } } });

describe('validate and init --from', () => {
  it.each([
    { ssh: { password: MARK, sudoPassword: MARK, bastion: { address: 'b.test', password: MARK } } },
    { ssh: { options: { ProxyCommand: `sshpass -p ${MARK} ssh -W %h:%p b.test`, SetEnv: `A=${MARK}` } } },
    { etcd: { backup: { password: MARK } } },
    { proxy: { http: `http://u:${MARK}@p.test`, https: `http://u:a@${MARK}@p.test:3128` } },
    { proxy: { http: `http://u:a/${MARK}@p.test` } },
    {
      artifacts: {
        mirror: `https://${MARK}@f.test/?sig=${MARK}`,
        rewrites: { 'https://a.test/': `https://u:${MARK}@f.test/` },
      },
    },
    { artifacts: { registries: { 'r.test': { username: 'u', password: MARK } } } },
    cri({ registry: { headers: { Authorization: [MARK], 'X-Anything': MARK } } }),
    cri({ registry: { configs: { 'r.test': { auth: { auth: MARK, identitytoken: MARK, password: MARK } } } } }),
    { containerd: { config: { stream_processors: { a: { env: [`A=${MARK}`], args: [`--token=${MARK}`] } } } } },
    { containerd: { config: { stream_processors: { a: { args: ['--password', MARK] } } } } },
    {
      kubernetes: {
        kubelet: { config: { staticPodURLHeader: { A: [MARK] }, staticPodURL: `https://a.test/?k=${MARK}` } },
      },
    },
    { kubernetes: { kubelet: { args: { 'manifest-url-header': `A:${MARK}` } } } },
    { kubernetes: { apiServer: { args: { 'oidc-client-secret': MARK, 'oidc-required-claim': `token=${MARK}` } } } },
    { network: { dns: { corefile: `.:53 {\n  tsig {\n    secret key. ${MARK}\n  }\n}` } } },
    { addons: { shop: { chart: 'shop', version: '1.0.0', repo: `https://u:${MARK}@c.test`, values: { dsn: MARK } } } },
    { addons: { shop: { manifests: [{ url: `https://m.test/a.yaml?t=${MARK}`, sha256: 'a'.repeat(64) }] } } },
  ])('print no secret of %j', async (kubewright) => {
    expect(printed(await loadVars(stringify({ kubewright })))).not.toContain(MARK);
  });

  it('print nothing that was encrypted, whatever flag it goes to', async () => {
    const vaultPassword = async () => 'open sesame';
    const { ssh } = settingsIn(await load(fixture('vault/hosts'), { vaultPassword }));
    const extraVars = [
      JSON.stringify({
        kube_kubeadm_apiserver_extra_args: {
          'oidc-client-id': 'a{{ ansible_password }}',
          'api-audiences': '{{ ansible_become_pass }}',
        },
      }),
    ];
    const loaded = await load(join(fixture('vault'), 'hosts'), { vaultPassword, extraVars });
    expect(settingsIn(loaded).kubernetes.apiServer.args['oidc-client-id']).toBe(`a${ssh.password}`);
    for (const secret of [ssh.password, ssh.sudoPassword]) expect(printed(loaded)).not.toContain(secret);
  });

  it('keep what only sounds like a secret', async () => {
    const kubernetes = {
      apiServer: {
        args: { 'token-auth-file': '/a', 'authorization-mode': 'RBAC', 'requestheader-group-headers': 'X-G' },
      },
      controllerManager: { args: { 'use-service-account-credentials': 'true' } },
      kubelet: { config: { authorization: { mode: 'Webhook' } } },
    };
    const kubewright = {
      kubernetes,
      ssh: { password: { env: 'PASSWORD' } },
      proxy: { http: 'http://p.test:3128/a@b' },
    };
    expect(redact(settingsIn(await loadVars(stringify({ kubewright }))))).toMatchObject(kubewright);
  });

  it('say what is left out, and leave no add-on that would be deployed without its values', async () => {
    const kubewright = {
      ...cri({ registry: { headers: { A: MARK } } }),
      addons: { shop: { chart: '/shop', values: { a: 1 } } },
    };
    const text = clusterFileOf((await loadVars(stringify({ kubewright }))).cluster, 'here', []);
    expect(text).toMatch(/^#.*registry\.headers/m);
    expect(settingsIn(await loadFiles({ 'c.yaml': text })).addons.shop.valuesFiles).toEqual([
      expect.stringMatching(/shop\.values\.yaml$/),
    ]);
  });
});

it.each([
  `[plugins."${CRI}".registry.headers]\nX-Key = ["${MARK}"]\n`,
  `[stream_processors.a]\nenv = [ "A=${MARK}" ]\n`,
  `staticPodURLHeader:\n  A:\n    - ${MARK}\n`,
  `staticPodURL: https://a.test/pods?sig=${MARK}\n`,
  `ExecStart=kubelet --manifest-url-header=A:${MARK}\n`,
])("a plan's diff shows no secret that comes or goes with %j", (text) => {
  for (const diff of [textDiff('/a', '', text), textDiff('/a', text, '')]) {
    expect(diff).toContain('+++ /a');
    expect(diff).not.toContain(MARK);
  }
});

describe("a registry's login", () => {
  const mirrors = (url) => `containerd_registries_mirrors: [{prefix: ghcr.io, mirrors: [{host: "${url}"}]}]\n`;
  const login = (host, keys = `username: u, password: ${MARK}`) =>
    `containerd_registry_auth: [{registry: "${host}", ${keys}}]`;
  const loginsIn = (settings) => {
    const registries = Object.fromEntries(
      Object.entries(settings.artifacts.registries).map(([name, { password }]) => [name, { password }]),
    );
    const { files } = containerdComponent({ ...hostNamed('cp1'), facts: blankFacts('cp1') }, settings, { registries });
    return parse(files[0].content).plugins[CRI].registry.configs;
  };

  it.each([
    [mirrors('https://m.test') + login('ghcr.io'), 'ghcr.io'],
    [mirrors('https://m.test') + login('ghcr.io', `auth: ${btoa(`u:${MARK}`)}`), 'ghcr.io'],
    [`github_image_repo: m.test\n${login('ghcr.io')}`, 'ghcr.io'],
    [mirrors('https://m.test') + login('m.test'), 'm.test'],
    [
      `kubewright: {artifacts: {registries: {ghcr.io: {mirrors: ["https://m.test"], username: u, password: ${MARK}}}}}`,
      'm.test',
    ],
  ])('is given to containerd for one host: %s', async (vars, host) => {
    expect(loginsIn(settingsIn(await loadVars(vars)))).toEqual({ [host]: { auth: { username: 'u', password: MARK } } });
  });

  it('is explained in the plan where a host still has it for the mirror', async () => {
    const configOf = async (set, files = {}) => {
      const facts = blankFacts('cp1');
      const settings = settingsIn(await loadVars(mirrors('https://m.test') + login('ghcr.io'), { set }));
      const machine = { ...hostNamed('cp1'), facts: { ...facts, installed: { ...facts.installed, files } } };
      return containerdComponent(machine, settings, { registries: {} }).files[0];
    };
    const { path, content } = await configOf(['artifacts.registries."ghcr.io".loginFor=mirrors']);
    expect((await configOf([], { [path]: { digest: sha256(content) } })).why).toContain('mirrors');
    expect((await configOf([], { [path]: { digest: 'other' } })).why).toBeUndefined();
  });

  it.each([true, false])('is shown to a mirror by bundle create only if it names the mirror: %s', async (isNamed) => {
    const deny = (_request, response) => response.writeHead(401, { 'www-authenticate': 'Basic realm="r"' }).end();
    const [mirror, registry] = [await serve(new Proxy({}, { get: () => deny })), await serve({})];
    const [own, upstream] = [mirror, registry].map(({ url }) => new URL(url).host);
    const vars = mirrors(mirror.url).replace('ghcr.io', `"${upstream}"`) + login(isNamed ? own : upstream);
    const registries = new Registries(settingsIn(await loadVars(vars)));
    const options = { directory: scratch(), sources: new Map(), signal: new AbortController().signal };
    await expect(pullImage(registries, `${upstream}/a/b:1`, ['amd64'], options)).rejects.toThrow();
    await registries.close();
    expect(mirror.requests.length).toBeGreaterThan(0);
    expect(mirror.requests.some(({ headers }) => headers.authorization)).toBe(isNamed);
  });
});
