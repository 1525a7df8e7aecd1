import { childOf, scalar, type Tree } from '../../tree.js';
import { convert, recordOf } from '../common.js';
import type { Rule } from '../dialect.js';
import { flagIn, textIn, type Values } from '../values.js';

const REGISTRIES = {
  docker_image_repo: 'docker.io',
  quay_image_repo: 'quay.io',
  github_image_repo: 'ghcr.io',
  gcr_image_repo: 'gcr.io',
};

interface Mirror {
  name: string;
  url?: string;
  skipVerify?: Tree;
}

function itemsOf(tree: Tree | undefined): Tree[] {
  return tree?.kind === 'list' ? tree.items : tree ? [tree] : [];
}

function readMirror(values: Values, mirror: Tree, name: string): Mirror {
  const url = textIn(values.field(mirror, 'host'))?.replace(/^(?!https?:)/, 'https://');
  const capabilities = values.field(mirror, 'capabilities');
  const granted = itemsOf(capabilities).map(textIn);
  if (capabilities && !(granted.includes('pull') && granted.includes('resolve')))
    values.drop(
      `${name}.capabilities`,
      'A mirror is trusted both to resolve tags and to serve images.',
      capabilities.at,
    );
  // containerd adds /v2 to a path that does not end in it, unless the path is overridden.
  const override = values.field(mirror, 'override_path');
  if (override && !/\/v2\/?$/.test(url ?? '') && flagIn(override) !== /\/v2\//.test(url ?? ''))
    values.drop(`${name}.override_path`, "A mirror's path is taken as it is only if it holds /v2/.", override.at);
  return { name, url, skipVerify: values.field(mirror, 'skip_verify') };
}

/** One switch holds for all mirrors of a registry, and one mirror's must not turn off the checks of the others. */
function isInsecure(values: Values, mirrors: Mirror[]): true | undefined {
  const lax = mirrors.filter(({ skipVerify }) => flagIn(skipVerify));
  if (lax.length === 0) return undefined;
  if (mirrors.every((mirror) => lax.includes(mirror) || mirror.url?.startsWith('http:'))) return true;
  for (const { name, skipVerify } of lax.filter(({ url }) => !url?.startsWith('http:')))
    values.drop(`${name}.skip_verify`, "It would also hold for the registry's other mirrors.", skipVerify?.at);
  return undefined;
}

function registryMirrors(values: Values, name: string): unknown {
  return recordOf(
    (values.list(name) ?? []).map((registry, index) => {
      const prefix = textIn(values.field(registry, 'prefix')) ?? '';
      const mirrors = itemsOf(values.field(registry, 'mirrors')).map((mirror, position) =>
        readMirror(values, mirror, `${name}[${index}].mirrors[${position}]`),
      );
      const server = values.field(registry, 'server');
      const host = textIn(server)?.replace(/^https:\/\/|\/$/g, '');
      if (server && host !== prefix && !(prefix === 'docker.io' && host === 'registry-1.docker.io'))
        values.drop(`${name}[${index}].server`, `What no mirror has is asked of ${prefix} itself.`, server.at);
      return [prefix, { mirrors: mirrors.map(({ url }) => url), insecure: isInsecure(values, mirrors) }];
    }),
  );
}

function readLogin(values: Values, login: Tree): Record<string, unknown> {
  const [username, password, auth] = ['username', 'password', 'auth'].map((key) => values.field(login, key));
  if (!auth || (username && password)) return { username, password };
  const [, user, secret] = /^([^:]*):(.*)$/s.exec(Buffer.from(textIn(auth) ?? '', 'base64').toString()) ?? [];
  if (user === undefined || secret === undefined)
    throw values.invalid('containerd_registry_auth', 'a list of logins, where auth is USER:PASSWORD in base64');
  return { username: scalar(user, auth.at), password: scalar(secret, auth.at) };
}

/** Kubespray shows a login to the host that it names, and never to that host's mirrors. */
function registryLogins(values: Values, name: string): unknown {
  return recordOf(
    (values.list(name) ?? []).map((login) => [
      textIn(values.field(login, 'registry'))?.replace(/^https?:\/\//, '') ?? '',
      { ...readLogin(values, login), loginFor: 'registry' },
    ]),
  );
}

function otherRegistries(values: Values): unknown {
  const known = (values.list('containerd_registries_mirrors') ?? []).flatMap((registry) =>
    itemsOf(childOf(registry, 'mirrors')).map((mirror) => textIn(childOf(mirror, 'host'))),
  );
  return recordOf(
    Object.entries(REGISTRIES).flatMap(([name, upstream]) => {
      const registry = values.text(name) ?? upstream;
      if (registry.includes('/')) values.ignore(name, `A registry with a path cannot stand in for ${upstream}.`);
      if (registry === upstream || registry.includes('/')) return [];
      const scheme = known.includes(`http://${registry}`) ? 'http' : 'https';
      return [[upstream, { mirrors: [`${scheme}://${registry}`] }] as const];
    }),
  );
}

export const REGISTRY_RULES: Rule[] = [
  { from: Object.keys(REGISTRIES), to: 'artifacts.registries', note: 'As mirrors', read: otherRegistries },
  convert('containerd_registries_mirrors', 'artifacts.registries', registryMirrors),
  convert('containerd_registry_auth', 'artifacts.registries', registryLogins, 'With `loginFor: registry`'),
];
