import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { addonsOf } from '../../../src/cluster/addons/resolve.js';
import { redact } from '../../../src/formats/redact.js';
import { loadFiles, loadVars, settingsIn } from '../formats/files.js';

const HEAD =
  'name: a\nkubernetes: { version: 1.34.3 }\nhosts: [{ name: a, roles: [control-plane, worker] }]\naddons:\n';
const loadAddons = (...lines: string[]) =>
  loadFiles({ 'cluster.yaml': HEAD + lines.map((line) => `  ${line}\n`).join('') });

describe('addons in a cluster file', () => {
  it.each([
    ['unknown-preset', 6, 'ingres is not a preset', ['metrics:', 'ingres: {}']],
    ['addon-cycle', 6, 'a → b → a', ['a: { chart: x, after: [b] }', 'b: { chart: x, after: [a] }']],
    ['addon-cycle', 6, 'storage', ['logging: {}', 'storage: { after: [logging] }']],
    ['unknown-addon', 5, 'not an add-on', ['a: { chart: x, after: [b] }']],
    ['unknown-addon', 5, 'not enabled', ['a: { chart: x, after: [b] }', 'b: { enabled: false }']],
    ['addon-settings', 5, 'needs a version', ['a: { chart: x, repo: "https://example.test" }']],
    ['addon-settings', 5, 'is a URL', ['a: { chart: "oci://example.test/x" }']],
    ['addon-settings', 5, 'without a checksum', ['a: { manifests: ["https://example.test/x.yaml"] }']],
    ['addon-settings', 5, 'is for a chart', ['a: { manifests: [x], values: { a: 1 } }']],
    ['addon-settings', 5, 'checksums are known', ['catalog: { version: 0.1.0 }']],
    ['addon-settings', 5, 'network.plugin is calico', ['a: { chart: x, podNetwork: true }']],
  ])('gives %s at line %i: %s', async (code, line, text, lines) => {
    const file = expect.stringContaining('cluster.yaml');
    expect((await loadAddons(...lines)).problems).toMatchObject([
      { code, file, line, message: expect.stringContaining(text) },
    ]);
  });

  it('starts paths at the file, leaves values as written, and does not print them', async () => {
    const loaded = await loadAddons(
      'a: { chart: ./c, manifests: [m], valuesFiles: v.yaml, values: { file: x1y2, off: null } }',
    );
    const [settings, folder] = [settingsIn(loaded), dirname(loaded.cluster!.locate([]).file)];
    expect(settings.addons?.a).toEqual({
      chart: join(folder, 'c'),
      manifests: [join(folder, 'm')],
      valuesFiles: [join(folder, 'v.yaml')],
      values: { file: 'x1y2', off: null },
    });
    expect(JSON.stringify(redact(settings))).not.toContain('x1y2');
  });
});

describe('add-on switches', () => {
  it("maps Kubespray's, and takes one that is off as silence", async () => {
    const loaded = await loadVars(
      'ingress_nginx_enabled: true\nmetrics_server_enabled: true\nlocal_path_provisioner_enabled: false',
    );
    expect(Object.keys(settingsIn(loaded).addons ?? {})).toEqual(['ingress', 'metrics']);
  });

  it("gives OpenShift's infra nodes the ingress, and its GlusterFS hosts the replicas", async () => {
    const hosts = `[OSEv3:children]\nmasters\nnodes\nglusterfs
[OSEv3:vars]\nopenshift_metrics_install_metrics=true\nopenshift_logging_install_logging=true\nopenshift_enable_service_catalog=true
[masters]\nm1\n[nodes]\nm1\ni1 openshift_node_group_name=node-config-infra\n[glusterfs]\ns1\ns2\n`;
    const addons = addonsOf(settingsIn(await loadFiles({ hosts })));
    expect(addons).toMatchObject([
      { name: 'ingress', presetValues: { tolerations: [{ key: 'node-role.kubernetes.io/infra' }] } },
      { name: 'metrics' },
      { name: 'storage', variant: 'replicated', presetValues: { persistence: { defaultClassReplicaCount: 2 } } },
      { name: 'logging', variant: 'persistent', after: ['storage'] },
      { name: 'catalog' },
    ]);
    expect(Object.keys(addons[2]!.nodeLabels)).toEqual(['s1', 's2']);
  });
});
