import { commaList, convert, copy, recordOf } from '../common.js';
import type { Rule } from '../dialect.js';
import { textIn, type Values } from '../values.js';
import { REGISTRY_RULES } from './registries.js';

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
  ...REGISTRY_RULES,
  convert('http_proxy', 'proxy.http', proxyUrl),
  convert('https_proxy', 'proxy.https', proxyUrl),
  {
    from: ['no_proxy', 'additional_no_proxy'],
    to: 'proxy.noProxy',
    read: (values) => commaList(values, 'no_proxy', 'additional_no_proxy'),
  },
];
