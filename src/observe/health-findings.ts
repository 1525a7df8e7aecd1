import type { Problem } from '../base/errors.js';
import { lastLines } from '../base/shell.js';
import { hasRole, type Settings } from '../cluster/settings.js';
import { causeIn, crashProblem, UNKNOWN } from '../diagnosis/causes.js';
import type { Finding } from '../diagnosis/rule.js';
import { hostFindings, type Examined } from './findings.js';
import type { EtcdMember, FailingPod, Observed } from './observed.js';
import { kubeletPort } from './vitals.js';

type Seen = Pick<Observed, 'vitals' | 'apiProblem'> & {
  cluster?: Pick<NonNullable<Observed['cluster']>, 'nodes'>;
  etcd: Pick<Observed['etcd'], 'members'>;
};

export const DEFAULT_QUOTA_BYTES = 2 * 1024 ** 3;
const NEARLY_FULL = 0.9;
const LEADERS = ['kube-controller-manager', 'kube-scheduler'];

const megabytes = (bytes: number): string => String(Math.round(bytes / 1e6));

export function isNearlyFull({ sizeBytes = 0, quotaBytes = DEFAULT_QUOTA_BYTES }: EtcdMember): boolean {
  return sizeBytes >= quotaBytes * NEARLY_FULL;
}

function etcdFindings(members: EtcdMember[], { etcd }: Settings): Finding[] {
  const alarms = [...new Set(members.flatMap((member) => member.alarms ?? []))];
  if (alarms.length > 0) {
    return alarms.map((alarm) => ({
      kind: alarm === 'NOSPACE' && etcd.mode !== 'external' ? 'etcd-nospace' : 'etcd-alarm',
      details: [alarm],
    }));
  }
  // Of someone else's etcd that does not tell its quota, nothing can be said.
  return members
    .filter((member) => isNearlyFull(member) && (member.quotaBytes !== undefined || etcd.mode !== 'external'))
    .map(({ name, sizeBytes = 0, quotaBytes = DEFAULT_QUOTA_BYTES }) => ({
      kind: 'etcd-nearly-full',
      details: [name, megabytes(sizeBytes), megabytes(quotaBytes)],
    }));
}

/** A lease bears the time of its holder's clock. */
function leaseFindings({ vitals, cluster }: Seen, hosts: Examined[]): Finding[] {
  const staleFor = (name: string, offsetMs: number): string | undefined => {
    const { ageMs = 0, durationMs = 0 } = vitals?.leases.get(name) ?? {};
    // A new leader takes over only once the old lease has run out.
    return durationMs > 0 && ageMs + offsetMs > durationMs * (name.startsWith('kube-system') ? 3 : 1)
      ? String(Math.round((ageMs + offsetMs) / 1000))
      : undefined;
  };
  const offsets = hosts.filter(({ facts }) => facts.controlPlane).map(({ facts }) => facts.clockOffsetMs);
  return [
    ...LEADERS.flatMap((name) => {
      const seconds = staleFor(`kube-system/${name}`, Math.min(...offsets));
      return seconds === undefined || offsets.length === 0 ? [] : { kind: 'stale-leader', details: [name, seconds] };
    }),
    ...hosts.flatMap(({ name, facts }) => {
      const seconds = cluster?.nodes.get(name)?.ready
        ? staleFor(`kube-node-lease/${name}`, facts.clockOffsetMs)
        : undefined;
      return seconds === undefined ? [] : { kind: 'stale-node', host: name, details: [seconds] };
    }),
  ];
}

/** A pod keeps the resolver that it started with, also when it restarts. */
function staleResolver({ vitals }: Seen, { network }: Settings): Finding[] {
  const loops = vitals?.failingPods.some(({ pod, text }) => pod.includes('/coredns-') && text.includes('plugin/loop'));
  return loops && network.dns.upstreams?.length
    ? [{ kind: 'dns-broken', details: ['its pods have the old resolver'] }]
    : [];
}

/** All that was seen to be amiss, on `hosts` and in the cluster. */
export function findingsOf(seen: Seen, hosts: Examined[], settings: Settings): Finding[] {
  const controlPlanes = hosts.filter((host) => hasRole(host, 'control-plane'));
  const isUnbound = seen.apiProblem?.message.includes('User "kubernetes-admin" cannot');
  // A kubelet that does not listen is no sign of a firewall.
  const deaf = new Set(
    hosts.filter(({ facts }) => !(kubeletPort(settings) in facts.listening)).map(({ name }) => name),
  );
  return [
    ...hosts.flatMap((host) => hostFindings(host, settings, controlPlanes)),
    ...etcdFindings(seen.etcd.members, settings),
    ...(isUnbound ? [{ kind: 'admin-unbound', details: [] }] : []),
    ...(seen.vitals?.findings ?? []).filter(({ kind, host = '' }) => kind !== 'kubelet-unreachable' || !deaf.has(host)),
    ...staleResolver(seen, settings),
    ...leaseFindings(seen, hosts),
    ...[...(seen.cluster?.nodes.values() ?? [])].flatMap(({ name, pressures = [] }) =>
      pressures.map((pressure) => ({ kind: 'node-pressure', host: name, details: [pressure] })),
    ),
  ];
}

export function failingPodProblem({ pod, node: host, trouble, text }: FailingPod): Problem {
  if (trouble === 'crash') {
    const next = `Fix the cause; \`kubectl -n ${pod.replace('/', ' logs ')}\` has the whole log.`;
    return crashProblem({ code: 'crash-loop', host, next }, `The pod ${pod} keeps stopping`, text);
  }
  const evidence = lastLines(text);
  if (trouble === 'image') {
    const next = `Let ${host} reach the registry, or correct the name of the image.`;
    return { code: 'image-pull-failed', host, message: `The image of ${pod} cannot be pulled.`, evidence, next };
  }
  const next = `Look at journalctl -u containerd on ${host}.`;
  return (
    causeIn(text, host) ?? {
      code: 'sandbox-failed',
      host,
      message: `The pod ${pod} gets no sandbox. ${UNKNOWN}`,
      evidence,
      next,
    }
  );
}
