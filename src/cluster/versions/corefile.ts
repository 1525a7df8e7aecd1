import { nearest } from '../../base/suggest.js';
import { compareVersions } from '../versions.js';

/** Older releases watch a version of EndpointSlices that Kubernetes no longer serves. */
export const OLDEST_COREDNS = '1.8.4';
/** kubeadm's Corefile has the cache option `disable`, which came with this release. */
export const KUBEADM_COREFILE_NEEDS = '1.9.4';
/** Later releases may have plugins that are not listed. */
const NEWEST_KNOWN = '1.14.7';

/** What each release brought: all its new plugins, and as `plugin.option` the new options of those that clusters use. */
const ADDED: Record<string, string> = {
  [OLDEST_COREDNS]: `acl any auto autopath azure bind bufsize cache cancel chaos clouddns debug dns64 dnssec dnstap
    erratic errors etcd file forward grpc health hosts import k8s_external kubernetes loadbalance local log loop
    metadata minimal nsid on pprof prometheus ready reload rewrite root route53 secondary sign template tls trace
    transfer whoami`,
  '1.8.5': 'geoip header',
  '1.9.3': 'errors.stacktrace',
  '1.9.4': 'tsig cache.disable cache.servfail',
  '1.10.0': 'view',
  '1.10.1': 'timeouts cache.keepttl',
  '1.11.4': 'forward.next',
  '1.12.0': 'multisocket',
  '1.12.1': 'forward.failfast_all_unhealthy_upstreams',
  '1.12.2': 'quic kubernetes.multicluster',
  '1.12.3': 'kubernetes.startup_timeout',
  '1.13.0': 'nomad forward.failover',
  '1.13.2': 'forward.max_connect_attempts',
  '1.14.0': `grpc_server https https3 kubernetes.apiserver_burst kubernetes.apiserver_max_inflight
    kubernetes.apiserver_qps`,
  '1.14.1': 'forward.max_idle_conns',
  '1.14.3': 'proxyproto forward.max_age',
  '1.14.4': 'forward.next_on_nodata forward.resolver',
  '1.14.5': 'forward.doh_method forward.read_timeout',
  '1.14.6': 'forward.source_address',
  [NEWEST_KNOWN]: 'shed cache.serve_stale_policy kubernetes.zonal',
};

/** What old Corefiles still carry, and what to do about it. */
const REMOVED = new Map([
  ['proxy', 'Use forward in its place.'],
  ['federation', 'Remove it.'],
  ['kubernetes.upstream', 'Remove it.'],
  ['kubernetes.resyncperiod', 'Remove it.'],
  ['kubernetes.transfer', 'Use the plugin transfer in its place.'],
]);

interface Directive {
  /** A plugin, or `plugin.option`. */
  name: string;
  line: number;
}

export interface CorefileFault {
  /** The line in the Corefile. */
  line: number;
  /** It continues a sentence that starts with the release, such as "CoreDNS 1.12.1". */
  cause: string;
  next: string;
}

/** Reads the first word of each line in a server block or a plugin's block. `unclosed` is the line of a stray brace. */
function directivesIn(corefile: string): { directives: Directive[]; unclosed?: number } {
  const directives: Directive[] = [];
  const open: Directive[] = [];
  let [line, first] = [1, ''];
  for (const [token] of corefile.matchAll(/"(?:\\[^]|[^"\\])*"|#.*|[^\s#]+|\n/g)) {
    if (token === '\n' || token === '{' || token === '}') {
      if (token === '{') open.push({ name: first, line });
      if (token === '}' && !open.pop()) return { directives, unclosed: line };
      first = '';
    } else if (first === '' && !token.startsWith('#')) {
      first = token;
      const [server, plugin, deeper] = open;
      // A snippet may be imported at any depth, and the environment may supply any word.
      if (server && !deeper && !server.name.startsWith('(') && !/^["{]/.test(token))
        directives.push({ name: plugin ? `${plugin.name}.${token}` : token, line });
    }
    line += token.split('\n').length - 1;
  }
  return { directives, unclosed: open.at(-1)?.line };
}

/** Why this release of CoreDNS would exit on reading the Corefile. */
export function corefileFaults(corefile: string, version: string): CorefileFault[] {
  const { directives, unclosed } = directivesIn(corefile);
  if (unclosed !== undefined) return [{ line: unclosed, cause: 'finds a brace without a partner', next: 'Pair it.' }];
  const since = new Map(
    Object.entries(ADDED).flatMap(([release, names]) => names.split(/\s+/).map((name) => [name, release] as const)),
  );
  const plugins = [...since.keys()].filter((name) => !name.includes('.'));
  return directives.flatMap(({ name, line }) => {
    const [plugin = '', option] = name.split('.');
    const what = option === undefined ? `plugin ${name}` : `option ${option} of ${plugin}`;
    const [advice, release] = [REMOVED.get(name), since.get(name)];
    if (advice) return { line, cause: `no longer has the ${what}`, next: advice };
    if (release !== undefined && release !== OLDEST_COREDNS && compareVersions(version, release) < 0)
      return { line, cause: `does not have the ${what} yet`, next: `Set versions.coredns to ${release} or later.` };
    if (release !== undefined || option !== undefined || compareVersions(version, NEWEST_KNOWN) > 0) return [];
    const like = nearest(name, plugins);
    return { line, cause: `has no ${what}`, next: like ? `Did you mean ${like}?` : 'Remove it.' };
  });
}
