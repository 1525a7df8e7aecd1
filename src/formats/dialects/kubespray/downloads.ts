import { childOf, type Tree } from '../../tree.js';
import { commaList, convert, copy, recordOf } from '../common.js';
import type { Rule } from '../dialect.js';
import { flagIn, textIn, type Values } from '../values.js';

const SITES = {
  dl_k8s_io_url: 'https://dl.k8s.io',
  github_url: 'https://github.com',
  get_helm_url: 'https://get.helm.sh',
};

const releases = (repository: string): string => `${SITES.github_url}/${repository}/releases/download/`;
const binary = (name: string): [string, RegExp] => [
  `${SITES.dl_k8s_io_url}/release/`,
  new RegExp(`v[^/]+/bin/linux/[^/]+/${name}$`),
];

/** For each download, the start of its upstream URL and a pattern for the rest. */
const DOWNLOADS: Record<string, [string, RegExp]> = {
  kubeadm_download_url: binary('kubeadm'),
  kubelet_download_url: binary('kubelet'),
  kubectl_download_url: binary('kubectl'),
  containerd_download_url: [releases('containerd/containerd'), /v[^/]+\/containerd-[^/]+$/],
  runc_download_url: [releases('opencontainers/runc'), /v[^/]+\/runc\.[^/]+$/],
  cni_download_url: [releases('containernetworking/plugins'), /v[^/]+\/cni-plugins-[^/]+$/],
  etcd_download_url: [releases('etcd-io/etcd'), /v[^/]+\/etcd-[^/]+$/],
  crictl_download_url: [releases('kubernetes-sigs/cri-tools'), /v[^/]+\/crictl-[^/]+$/],
};

const REGISTRIES = {
  docker_image_repo: 'docker.io',
  quay_image_repo: 'quay.io',
  github_image_repo: 'ghcr.io',
  gcr_image_repo: 'gcr.io',
};

/** Only the start of a URL is kept, so any version and architecture will do for the rest. */
function standIn(name: string): unknown {
  if (name.endsWith('_version')) return 'v0.0.0';
  if (name === 'ansible_facts') return { system: 'Linux' };
  return new Map<string, unknown>(
    Object.entries({ image_arch: 'amd64', host_architecture: 'amd64', ansible_system: 'Linux', ...SITES }),
  ).get(name);
}

function rewrites(values: Values): unknown {
  const found = new Map<string, string>();
  for (const [name, site] of Object.entries(SITES)) {
    const url = values.text(name)?.replace(/\/$/, '') ?? site;
    if (url !== site) found.set(`${site}/`, `${url}/`);
  }
  for (const [name, [upstream, rest]] of Object.entries(DOWNLOADS)) {
    const url = textIn(values.get(name, standIn));
    if (url === undefined) continue;
    const start = url.replace(rest, '');
    if (start === url || !start.endsWith('/') || (found.get(upstream) ?? start) !== start) {
      const message = `${name} does not keep the upstream folders and file names, where Kubewright also finds checksums.`;
      throw values.unsupported(message, `-e ${name}= and --set artifacts.mirror=URL`);
    }
    found.set(upstream, start);
  }
  return recordOf([...found].filter(([upstream, start]) => upstream !== start));
}

function itemsOf(tree: Tree | undefined): Tree[] {
  return tree?.kind === 'list' ? tree.items : [];
}

function registryMirrors(values: Values, name: string): unknown {
  return recordOf(
    (values.list(name) ?? []).map((registry) => {
      const mirrors = itemsOf(childOf(registry, 'mirrors'));
      if (mirrors.some((mirror) => ['ca', 'client', 'header'].some((key) => childOf(mirror, key)))) {
        values.ignore(name, 'The certificates and headers of mirrors are not used; see artifacts.registries.');
      }
      const insecure = mirrors.some((mirror) => flagIn(childOf(mirror, 'skip_verify'))) || undefined;
      const urls = mirrors.map((mirror) => textIn(childOf(mirror, 'host'))?.replace(/^(?!https?:)/, 'https://'));
      return [textIn(childOf(registry, 'prefix')) ?? '', { mirrors: urls, insecure }];
    }),
  );
}

function registryLogins(values: Values, name: string): unknown {
  return recordOf(
    (values.list(name) ?? []).map((login) => [
      textIn(childOf(login, 'registry'))?.replace(/^https?:\/\//, '') ?? '',
      { username: childOf(login, 'username'), password: childOf(login, 'password') },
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

function proxyUrl(values: Values, name: string): string | undefined {
  return values.text(name)?.replace(/^(?!\w+:\/\/)/, 'http://');
}

/** Kubespray names the image, where kubeadm takes only the repository that holds it. */
function dnsRepository(values: Values, name: string): string | undefined {
  const image = values.text(name);
  if (image === undefined || image.endsWith('/coredns')) return image?.slice(0, -'/coredns'.length);
  const message = `${name} must end in /coredns, the only name under which kubeadm runs that image.`;
  throw values.unsupported(message, `-e ${name}=REPOSITORY/coredns, with the image copied there`);
}

export const DOWNLOAD_RULES: Rule[] = [
  copy('files_repo', 'artifacts.mirror'),
  {
    from: [...Object.keys(SITES), ...Object.keys(DOWNLOADS)],
    to: 'artifacts.rewrites',
    note: 'A URL must end as the upstream one does, from the version on',
    read: rewrites,
  },
  { from: ['kubeadm_image_repo', 'kube_image_repo'], to: 'kubernetes.imageRepository' },
  convert('coredns_image_repo', 'network.dns.imageRepository', dnsRepository, 'It must end in /coredns'),
  { from: Object.keys(REGISTRIES), to: 'artifacts.registries', note: 'As mirrors', read: otherRegistries },
  convert('containerd_registries_mirrors', 'artifacts.registries', registryMirrors),
  convert('containerd_registry_auth', 'artifacts.registries', registryLogins),
  convert('http_proxy', 'proxy.http', proxyUrl),
  convert('https_proxy', 'proxy.https', proxyUrl),
  {
    from: ['no_proxy', 'additional_no_proxy'],
    to: 'proxy.noProxy',
    read: (values) => commaList(values, 'no_proxy', 'additional_no_proxy'),
  },
];
