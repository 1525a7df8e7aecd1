import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { attempt, Failure } from '../base/errors.js';
import { joinEndpoint } from '../cluster/addresses.js';
import { ETCD_CLIENT_PORT } from '../cluster/layout.js';
import { hasRole, type Host, type Settings } from '../cluster/settings.js';
import { retrying } from '../runner/retry.js';
import { targetOf, type Passwords } from '../ssh/target.js';
import type { Access, EtcdRoute, NodeEndpoint } from './access.js';
import { observeCluster, type FeatureObserver } from './api.js';
import { observeData } from './etcd-data.js';
import { observeSurvivors } from './etcd-survivors.js';
import { observeEtcd } from './etcd.js';
import { isLiveControlPlane, isProbed, markSuperseded, runningRecord, type Probed } from './hosts.js';
import type { HostObservation, Observed } from './observed.js';
import { probe } from './probe.js';
import { unlistedHostsOf } from './unlisted-hosts.js';
import { observeVitals } from './vitals.js';

export interface Survey extends Passwords {
  settings: Settings;
  /** The hosts to ask besides control planes and etcd hosts; all of them when absent. */
  limit?: Set<string>;
  /** Whether to log in to a host that the cluster has and the file does not. */
  wantsUnlisted?: (host: Host) => boolean;
  wipeEtcd?: boolean;
  /** Whether to look at how well the cluster works, and not only at what it has. */
  vitals?: boolean;
  observeFeatures: FeatureObserver;
  concurrency: number;
  signal?: AbortSignal;
}

/** Long enough for an etcd election or a dropped connection; a cluster that stays down is an answer too. */
const HICCUP_MS = 3000;

export function probedEndpoint({ host, facts }: Probed): NodeEndpoint {
  return { name: host.name, address: facts.record?.nodeAddresses[0] ?? host.address };
}

export function etcdUrl(address: string): string {
  return `https://${joinEndpoint(address, ETCD_CLIENT_PORT)}`;
}

async function observeHost(access: Access, host: Host, survey: Survey): Promise<HostObservation> {
  const { settings, signal } = survey;
  const examine = (): ReturnType<typeof probe> => {
    access.connections.add(targetOf(host, settings.ssh, survey));
    return probe(access.connections.shell(host.name), host, settings, signal);
  };
  const facts = await attempt(retrying(examine, { deadlineMs: HICCUP_MS, signal }));
  if (facts instanceof Failure) return { host, problem: { host: host.name, ...facts.problem } };
  const observation = { host, facts };
  if (!isLiveControlPlane(observation)) return observation;
  const reply = await attempt(access.apiServer(probedEndpoint(observation)).send({ path: '/readyz', timeoutMs: 5000 }));
  if (reply instanceof Failure) return { host, facts, api: { health: 'unhealthy', reason: reply.message } };
  const reason =
    reply.body
      .match(/^\[-\].*/gm)
      ?.slice(0, 2)
      .join('; ') ?? `status ${reply.status}`;
  return { host, facts, api: reply.status === 200 ? { health: 'healthy' } : { health: 'unhealthy', reason } };
}

function etcdRoutes(hosts: HostObservation[], etcd: Settings['etcd']): EtcdRoute[] {
  const { mode } = etcd;
  const probed = hosts.filter(isProbed);
  if (mode === 'external') {
    const via = probed.find(({ host }) => hasRole(host, 'control-plane'))?.host.name;
    return via === undefined ? [] : (etcd.endpoints ?? []).map((url) => ({ via, url, mode }));
  }
  const holdsMember = ({ facts }: Probed): boolean =>
    facts.etcdData &&
    !facts.superseded &&
    (mode === 'stacked'
      ? facts.controlPlane !== undefined && facts.membership !== 'founding'
      : 'etcd' in facts.installed.components);
  return probed
    .filter(holdsMember)
    .map((observation) => ({ via: observation.host.name, url: etcdUrl(probedEndpoint(observation).address), mode }));
}

async function observeStorage(access: Access, hosts: HostObservation[], survey: Survey): Promise<Observed['etcd']> {
  const running = runningRecord(hosts);
  const etcd = { ...survey.settings.etcd, ...(running && { mode: running.etcd.mode, prefix: running.etcd.prefix }) };
  const routes = etcdRoutes(hosts, etcd);
  const state = await observeEtcd(access, routes);
  if (state.health !== 'healthy' && etcd.mode !== 'external' && state.problem?.code !== 'etcd-split')
    return observeSurvivors(access, routes, state);
  const [route] = state.routes;
  if (!route || etcd.mode === 'stacked' || (running && !survey.wipeEtcd)) return state;
  const own = hosts
    .filter(isProbed)
    .filter(
      ({ host, facts }) => (facts.controlPlane ?? hasRole(host, 'control-plane')) && facts.foreign.cluster.length === 0,
    );
  const wipeExcusing = survey.wipeEtcd
    ? own.flatMap(({ facts }) => facts.interfaces.map(({ address }) => address))
    : undefined;
  const data = await attempt(
    observeData(access.etcd(route), { prefix: etcd.prefix, wipeExcusing, signal: survey.signal }),
  );
  return data instanceof Failure ? { ...state, health: 'unknown', problem: data.problem } : { ...state, data };
}

async function observeApi(
  access: Access,
  hosts: HostObservation[],
  survey: Survey,
): Promise<Pick<Observed, 'cluster' | 'apiProblem' | 'vitals'>> {
  const places = hosts
    .filter(isProbed)
    .filter(({ api }) => api?.health === 'healthy')
    .map(probedEndpoint);
  if (places.length === 0) return {};
  const cluster = await attempt(
    retrying(() => observeCluster(access.kube(places), survey.observeFeatures), {
      deadlineMs: HICCUP_MS,
      signal: survey.signal,
    }),
  );
  if (cluster instanceof Failure) return { apiProblem: cluster.problem };
  if (!survey.vitals) return { cluster };
  const vitals = await attempt(observeVitals(access, places, cluster.nodes, survey.settings));
  return vitals instanceof Failure ? { cluster, apiProblem: vitals.problem } : { cluster, vitals };
}

/** Reads the hosts, the API server and etcd. It changes nothing. */
export async function observe(access: Access, survey: Survey): Promise<Observed> {
  const { settings, limit } = survey;
  const slots = pLimit(survey.concurrency);
  const hosts = new Map<string, HostObservation>(settings.hosts.map((host) => [host.name, { host }]));
  const ask = async (chosen: Host[], unlisted?: boolean): Promise<void> => {
    for (const observation of await slots.map(chosen, (host) => observeHost(access, host, survey))) {
      hosts.set(observation.host.name, { ...observation, unlisted });
    }
  };
  const all = (): HostObservation[] => [...hosts.values()];

  const isCore = (host: Host): boolean => hasRole(host, 'control-plane') || hasRole(host, 'etcd');
  const inLimit = (host: Host): boolean => limit?.has(host.name) ?? true;
  const workers = settings.hosts.filter((host) => !isCore(host));
  const core = ask(settings.hosts.filter(isCore)).then(() => {
    markSuperseded(all());
    return Promise.all([observeApi(access, all(), survey), observeStorage(access, all(), survey)]);
  });
  const [[api, etcd]] = await Promise.all([core, ask(workers.filter(inLimit))]);
  // With no API server to speak for the other workers, only they can say whether they belong to a cluster.
  if (!all().some(isLiveControlPlane)) await ask(workers.filter((host) => !inLimit(host)));

  const observed = { hosts, ...api, etcd, time: Date.now(), freshId: randomUUID() };
  const unlistedHosts = unlistedHostsOf(observed, (runningRecord(all()) ?? settings).etcd.mode);
  for (const host of unlistedHosts) hosts.set(host.name, { host, unlisted: true });
  await ask(
    unlistedHosts.filter((host) => survey.wantsUnlisted?.(host)),
    true,
  );
  markSuperseded(all());
  access.closeTunnels();
  return observed;
}
