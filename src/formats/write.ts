import { Document, isMap, isScalar, isSeq, visit } from 'yaml';
import { isMapping, merge } from '../base/merge.js';
import type { Cluster, Ignored } from '../cluster/cluster.js';
import { settingsOf } from '../cluster/settings.js';
import { SUGGESTED_VERSION, SUPPORTED } from '../cluster/versions.js';
import { withoutSecrets } from './redact.js';

export const EXAMPLE = `# \`kubewright validate\` checks this file; \`kubewright plan\` shows what \`kubewright apply\` would do.
apiVersion: kubewright/v1
kind: Cluster
name: my-cluster

kubernetes:
  version: ${SUGGESTED_VERSION} # ${SUPPORTED}

# How to log in. Your SSH agent and ~/.ssh/config are used as usual.
ssh:
  user: root # or a user who may use sudo
  # keyFile: ~/.ssh/id_ed25519
  # sudoPassword: { env: SUDO_PASSWORD }

# Replace these addresses. A control plane runs workloads only if it is also a worker.
hosts:
  - { name: cp1, address: 192.0.2.11, roles: [control-plane] }
  - { name: w1, address: 192.0.2.21, roles: [worker] }
  - { name: w2, address: 192.0.2.22, roles: [worker] }

network:
  plugin: bridge # for hosts on one subnet; calico works across subnets
  # pods: 10.244.0.0/16
  # services: 10.96.0.0/12
`;

const COMMENTS: Record<string, string> = {
  kubernetes: 'Raise the version and run `kubewright apply` to upgrade.',
  ssh: 'How to log in; a host may override any of it.',
  hosts: 'SSH goes to `address`; the cluster talks over `nodeAddress`.',
  network: 'The ranges must not overlap each other or the hosts.',
  upgrade: 'How nodes are drained for an upgrade.',
  artifacts: 'Where files and images come from.',
};

/** Replaces each password by a reference to an environment variable; equal passwords share one. */
function withReferences(value: unknown, variables: Map<string, string>, key = ''): unknown {
  if (Array.isArray(value)) return value.map((item) => withReferences(item, variables));
  if (isMapping(value)) {
    if (['labels', 'args', 'config', 'values', 'options', 'felix'].includes(key)) return value;
    return Object.fromEntries(
      Object.entries(value).map(([name, item]) => [name, withReferences(item, variables, name)]),
    );
  }
  if (typeof value !== 'string' || (key !== 'password' && key !== 'sudoPassword')) return value;
  const name = variables.get(value) ?? `CLUSTER_PASSWORD${variables.size > 0 ? `_${variables.size + 1}` : ''}`;
  variables.set(value, name);
  return { env: name };
}

function wrap(words: string[]): string[] {
  return (words.join(', ').match(/\S.{0,110}(?:,|$)|\S+/g) ?? []).map((line) => `  ${line}`);
}

function lay(document: Document): void {
  visit(document, {
    Map: (_, node, path) => {
      node.flow = node.has('env') || (path.length === 4 && node.has('roles') && node.toString().length < 130);
    },
    Seq: (_, node) => {
      node.flow = node.items.length <= 4 && node.items.every(isScalar);
    },
  });
  for (const { key, value } of isMap(document.contents) ? document.contents.items : []) {
    if (!isScalar(key) || !(isMap(value) || isSeq(value))) continue;
    const comment = COMMENTS[String(key.value)];
    key.spaceBefore = true;
    key.commentBefore = comment && ` ${comment}`;
  }
}

/** Values are not copied. A file that has yet to be written stands for them, so that apply cannot run without them. */
function withValuesFiles({ addons = {} }: Cluster['spec']): Record<string, { valuesFiles: string[] }> {
  return Object.fromEntries(
    Object.entries(addons)
      .filter(([, addon]) => Object.keys(addon?.values ?? {}).length > 0)
      .map(([name, addon]) => [name, { valuesFiles: [...(addon?.valuesFiles ?? []), `${name}.values.yaml`] }]),
  );
}

function listed(heading: string, names: string[]): string[] {
  return names.length > 0 ? [heading, ...wrap([...new Set(names)])] : [];
}

/** A cluster file for a cluster that was read from elsewhere, with the tool's defaults spelled out and no password. */
export function clusterFileOf(cluster: Cluster, origin: string, ignored: Ignored[], secrets?: string[]): string {
  const { version } = settingsOf(cluster).kubernetes;
  const { name } = cluster.spec;
  const hosts = cluster.spec.hosts.map((host) => (host.address === host.name ? { ...host, address: undefined } : host));
  const head = { apiVersion: 'kubewright/v1', kind: 'Cluster', name, kubernetes: { version }, ssh: undefined, hosts };
  const variables = new Map<string, string>();
  const addons = withValuesFiles(cluster.spec);
  const content = merge(head, cluster.defaults, cluster.spec, { hosts }, cluster.spec.addons && { addons });
  const referenced = withReferences(cluster.spec.azure ? { ...content, hosts: undefined } : content, variables);
  const leftOut: string[] = [];
  const safe = withoutSecrets(referenced, { secrets, leftOut });
  const notes = [`Made from ${origin}.`];
  if (variables.size > 0)
    notes.push(`Passwords are not copied. Set ${[...variables.values()].join(', ')} in the environment.`);
  const named = (isWanted: (each: Ignored) => boolean): string[] => ignored.filter(isWanted).map((each) => each.name);
  const why = '`kubewright validate` on the original says';
  notes.push(
    ...listed('These may hold secrets and are left out; put them back before you apply this file:', leftOut),
    ...listed(
      "Write each add-on's values to its file:",
      Object.keys(addons).map((each) => `${each}.values.yaml`),
    ),
    ...listed(
      `Not carried over; ${why} why:`,
      named(({ partly }) => !partly),
    ),
    ...listed(
      `Carried over with a difference; ${why} which:`,
      named(({ partly }) => partly === true),
    ),
    ...listed(
      `Defaults of the original tool that are not kept; ${why} why:`,
      (cluster.unstated ?? []).map((each) => each.name),
    ),
  );
  const document = new Document(safe, { aliasDuplicateObjects: false });
  document.commentBefore = notes.map((line) => ` ${line}`).join('\n');
  lay(document);
  return document.toString({ lineWidth: 0 });
}
