import {
  artifact,
  NEW_GLIBC,
  staticBuildOf,
  type Arch,
  type Artifact,
  type ArtifactName,
} from '../artifacts/catalog.js';
import { joinEndpoint, splitEndpoint } from '../cluster/addresses.js';
import { API_PORT, PROXY_PORT } from '../cluster/layout.js';
import { usesLocalProxy, type Host, type Settings } from '../cluster/settings.js';
import { isBehind } from '../cluster/versions.js';
import type { Facts } from '../observe/facts.js';
import type { NodeNeeds } from './node-needs.js';

/** A host of the file, with what is known of it. */
export interface Machine extends Host {
  facts: Facts;
  needs: NodeNeeds;
  /** Where the cluster talks to it; the first is of the cluster's main address family. */
  nodeAddresses: [string, ...string[]];
}

export function artifactFor({ facts }: Machine, name: ArtifactName, version: string): Artifact {
  // Preflight refuses any other architecture.
  const usual = artifact(name, version, facts.arch as Arch);
  return (isBehind(facts.glibc, NEW_GLIBC) ? staticBuildOf(usual) : undefined) ?? usual;
}

/** Where nodes reach the API. */
export function apiEndpoint({ endpoint }: Pick<Settings['kubernetes'], 'endpoint'>): string {
  const { host = '127.0.0.1', port = usesLocalProxy({ endpoint }) ? PROXY_PORT : API_PORT } =
    splitEndpoint(endpoint ?? '') ?? {};
  return joinEndpoint(host, port);
}

/** Built from ranges and names that hold for the whole cluster, so that adding a host changes no other. */
export function proxyEnvironment({ proxy, network, kubernetes }: Settings): Record<string, string> {
  if (!proxy?.http && !proxy?.https) return {};
  const endpoint = splitEndpoint(kubernetes.endpoint ?? '')?.host ?? [];
  const direct = [
    'localhost',
    '127.0.0.1',
    '::1',
    network.pods,
    network.services,
    '.svc',
    `.${network.dns.domain}`,
    endpoint,
    proxy.noProxy ?? [],
  ];
  const variables = {
    http_proxy: proxy.http,
    https_proxy: proxy.https ?? proxy.http,
    no_proxy: [...new Set(direct.flat())].join(','),
  };
  return Object.fromEntries(
    Object.entries(variables).flatMap(([name, value]) =>
      value === undefined
        ? []
        : [
            [name, value],
            [name.toUpperCase(), value],
          ],
    ),
  );
}
