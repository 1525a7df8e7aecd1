import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readAddons } from '../../../src/features/addons/contents.js';
import { clusterConfiguration } from '../../../src/components/kubeadm-config.js';
import { folderOf, loadFiles, loadVars, SEED, settingsIn, TWO_HOSTS } from './files.js';

const NATIVE = 'name: a\nkubernetes: {version: 1.34.3}\nhosts: [{name: a, roles: [control-plane]}]\n';
const mixed = (text) =>
  Buffer.concat(text.split('§').flatMap((part, index) => [Buffer.from(index ? [0xe9] : []), Buffer.from(part)]));

describe('a byte that is not UTF-8', () => {
  it.each([
    { 'c.yaml': mixed(`# caf§\n${NATIVE}ssh: {password: pässword} # §`) },
    { hosts: mixed(`# caf§\n${TWO_HOSTS}w2 # §\n[all:vars]\nansible_password='pässword' # §`) },
    { hosts: TWO_HOSTS, 'group_vars/all.yml': mixed('# §\nansible_password: pässword') },
  ])('does no harm in a comment', async (files) => {
    expect(settingsIn(await loadFiles(files)).ssh.password).toBe('pässword');
  });

  it.each([
    [{ 'c.yaml': mixed(`${NATIVE}ssh: {password: hunter§}`) }, 4],
    [{ 'c.yaml': mixed(`${NATIVE}ssh:\n  password: |\n    a\n    hunter§`) }, 7],
    [{ hosts: mixed(`${TWO_HOSTS}w2 ansible_password=hunter§`) }, 7],
    [{ hosts: mixed(`${TWO_HOSTS}[all:vars]\nansible_password=hunter§`) }, 8],
    [{ hosts: TWO_HOSTS, 'group_vars/all.yml': mixed('a: 1\nansible_password: "hunter§"') }, 2],
  ])('is a problem with its line in a value', async (files, line) => {
    const { problems } = await loadFiles(files);
    expect(problems).toMatchObject([{ code: 'file-not-text', line }]);
    expect(JSON.stringify(problems)).not.toContain('hunter');
  });
});

describe('Jinja', () => {
  const passwordOf = async (template) =>
    settingsIn(await loadVars(`ansible_password: ${JSON.stringify(template)}`)).ssh.password;

  it('leaves string literals as they are', async () => {
    const pieces = [' is ok(1)', ' is not a (', '| ansible.utils.', '}}', '{{', '%}\n', ' -%} ', '{#', "'", 'x', '\\'];
    await fc.assert(
      fc.asyncProperty(fc.array(fc.constantFrom(...pieces), { maxLength: 5 }), async (parts) => {
        const text = `a${parts.join('')}z`;
        expect(await passwordOf(`{{ "${text}" if 'a' is match('a') }}`)).toBe(text);
        expect(await passwordOf(`{% set a = ${JSON.stringify(text)} %}{{ a }}`)).toBe(text);
      }),
      { seed: SEED, numRuns: 40 },
    );
  }, 60_000);

  it('takes what is omitted as not set', async () => {
    const omitted = '"{{ nothing | default(omit) }}"';
    const { ssh, hosts } = settingsIn(
      await loadVars(
        `ansible_user: ${omitted}\nnode_labels: {a: ${omitted}, b: c}\nnode_taints: "{{ [omit, 'a:NoSchedule'] }}"`,
      ),
    );
    expect([ssh, hosts[0].labels, hosts[0].taints]).toEqual([undefined, { b: 'c' }, ['a:NoSchedule']]);
    expect((await loadVars('ansible_user: "a{{ omit }}"')).problems).toMatchObject([{ code: 'template-unsupported' }]);
  });
});

describe('input past the limits', () => {
  const chain = Array.from(
    { length: 8000 },
    (_, index) => `[g${index}:children]\n${index ? `g${index - 1}` : 'kube_node'}\n`,
  );
  const items = `[${'1,'.repeat(1_900_000)}1]`;

  it.each([
    ['groups chained upwards', { hosts: TWO_HOSTS + chain.join('') }],
    ['groups chained downwards', { hosts: TWO_HOSTS + chain.toReversed().join('') }],
    ['a huge flow list', { hosts: TWO_HOSTS, 'group_vars/all.yml': `a: ${items}` }],
    ['a huge block list', { 'c.yaml': `${NATIVE}x-a:\n${'- 1\n'.repeat(1_900_000)}` }],
    [
      'a long list for each of many hosts',
      { hosts: `${TWO_HOSTS}n[1:5000]`, 'group_vars/all.yml': `node_taints: [${'a,'.repeat(20_000)}a]` },
    ],
    ['very many faulty values', { 'c.yaml': `${NATIVE}os: {modules: [${'/,'.repeat(200_000)}a]}` }],
    ['a huge INI list', { hosts: `${TWO_HOSTS}[all:vars]\na=${items}` }],
    [
      'a regular expression that backtracks',
      { hosts: `${TWO_HOSTS}[all:vars]\nansible_user={{ '${'a'.repeat(60)}!' | regex_replace('^(a+)+$', '') }}` },
    ],
  ])(
    'refuses %s',
    async (_name, files) => {
      expect((await loadFiles(files)).problems).toMatchObject([{ code: 'input-too-large' }]);
    },
    60_000,
  );
});

describe("an add-on's values", () => {
  const VALUES = '{mode: 0644, a: yes, b: off, c: "yes", d: 1_000, e: [n, 0x1f, 1.5, 1:30, 1.2.3], f: "0644", g: }';
  const HELM = {
    mode: 420,
    a: true,
    b: false,
    c: 'yes',
    d: 1000,
    e: [false, 31, 1.5, '1:30', '1.2.3'],
    f: '0644',
    g: null,
  };
  const addons = `addons: {shop: {chart: /shop, values: ${VALUES}}}`;

  it('have the types that Helm gives a values file, wherever they are written', async () => {
    const sources = [
      await loadFiles({ 'c.yaml': NATIVE + addons }),
      await loadFiles({ 'c.yaml': NATIVE }, { set: [`addons.shop={chart: /shop, values: ${VALUES}}`] }),
      await loadVars(`kubewright: {${addons}}`),
    ];
    for (const loaded of sources) expect(settingsIn(loaded).addons.shop.values).toEqual(HELM);
  });

  it.each([
    ['a: 1\nb: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  00', 2],
    ['$ANSIBLE_VAULT;1.1;AES256\n00', 1],
    ['a: !hunter2 b', 1],
    [mixed('# §\na: hunter2§'), 2],
  ])('are refused where a file holds %j', async (text, line) => {
    const folder = folderOf({ 'v.yaml': text, 'Chart.yaml': 'name: a\nversion: 1.0.0' });
    for (const addon of [
      { chart: folder, valuesFiles: [join(folder, 'v.yaml')] },
      { manifests: [join(folder, 'v.yaml')] },
    ]) {
      const settings = settingsIn(await loadFiles({ 'c.yaml': `${NATIVE}addons: {shop: ${JSON.stringify(addon)}}` }));
      const problem = readAddons(settings).get('shop');
      expect(problem).toMatchObject({ code: 'addon-invalid', line });
      expect(JSON.stringify(problem)).not.toContain('hunter2');
    }
  });
});

describe("the kubelet's and kube-proxy's configuration", () => {
  const problemsOf = async (...set) =>
    (await loadFiles({ 'c.yaml': NATIVE }, { set: set.map((each) => `kubernetes.${each}`) })).problems;

  it.each([
    ['kubelet.config.maxPod=9', 'unknown-field', 'Did you mean maxPods?'],
    ['kubelet.config.authentication.webhok.enabled=true', 'unknown-field', 'Did you mean webhook?'],
    ['kubelet.config.reservedMemory=[{numanode: 0}]', 'unknown-field', 'Did you mean numaNode?'],
    ['kubelet.config.tlsCurvePreferences=[29]', 'unknown-field', 'Kubernetes 1.36'],
    ['kubeProxy.config.ipvs.strictArp=true', 'unknown-field', 'Did you mean strictARP?'],
    ['kubelet.config.maxPods="9"', 'invalid-value', 'a whole number'],
    ['kubelet.config.failSwapOn=no', 'invalid-value', 'true or false'],
    ['kubelet.config.syncFrequency=30', 'invalid-value', 'a duration'],
    ['kubelet.config.kubeReserved.cpu=1', 'invalid-value', 'quotes'],
    ['kubeProxy.config.nodePortAddresses=primary', 'invalid-value', 'a list'],
  ])('refuses %s', async (setting, code, advice) => {
    const problems = await problemsOf(setting);
    expect(problems).toMatchObject([{ code }]);
    expect(problems[0].message + problems[0].next).toContain(advice);
  });

  it('takes real fields, and an unknown one that is waived', async () => {
    const config =
      '{syncFrequency: 1m30s, logging: {flushFrequency: 0, options: {json: {infoBufferSize: "0"}}}, userNamespaces: {idsPerPod: 65536}}';
    expect(await problemsOf(`kubelet.config=${config}`, 'kubeProxy.config.conntrack.maxPerCore=0')).toEqual([]);
    const set = ['kubernetes.kubelet.config.novel=1', 'preflight.waive=[unknown-field]'];
    expect((await loadFiles({ 'c.yaml': NATIVE }, { set })).problems).toEqual([]);
  });
});

it("gives a control plane's flag to its process as written, and changes no other flag", async () => {
  const settings = settingsIn(await loadFiles({ 'c.yaml': NATIVE }));
  const written = (value) => {
    const kubernetes = { ...settings.kubernetes, scheduler: { args: { a: value } } };
    return clusterConfiguration({ ...settings, kubernetes, keys: [] }).scheduler.extraArgs[0].value;
  };
  // The kubelet's expansion, with every variable defined.
  const expanded = (text) => text.replace(/\$\$|\$\([^)]*\)/g, (found) => (found === '$$' ? '$' : 'VALUE'));
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom('$', '(', ')', 'X') }), (value) => {
      expect(expanded(written(value))).toBe(value);
      if (!/\$[$(]/.test(value)) expect(written(value)).toBe(value);
    }),
    { seed: SEED, numRuns: 500 },
  );
});
