import { attempt, Failure, Refusal } from '../base/errors.js';
import { placeOf } from '../cluster/azure/place.js';
import type { Cluster } from '../cluster/cluster.js';
import { milliseconds } from '../cluster/fields.js';
import { findHosts } from '../cluster/identity.js';
import { selectHosts } from '../cluster/patterns.js';
import { readNamedFile, revealSecret } from '../cluster/secrets.js';
import { settingsOf, type Host, type Settings } from '../cluster/settings.js';
import type { LocalFiles } from '../components/local-files.js';
import { readAddons } from '../features/addons/contents.js';
import { imageSourceOf } from '../features/images/index.js';
import { observeFeatures } from '../features/index.js';
import { plan } from '../flows/planner.js';
import { Access } from '../observe/access.js';
import { observeHoldings } from '../observe/holdings.js';
import { observe } from '../observe/observe.js';
import type { Observed } from '../observe/observed.js';
import type { Intent } from '../planning/intent.js';
import { refused, type Plan } from '../planning/plan.js';
import { Connections } from '../ssh/connections.js';
import { targetOf } from '../ssh/target.js';
import type { ConnectOptions } from './types.js';

const DEFAULT_CONCURRENCY = 64;
const ACTIONS: Intent['action'][] = ['apply', 'remove', 'reset', 'backup', 'restore', 'recover', 'renew-certs'];

const INSTALLING: Intent['action'][] = ['apply', 'restore', 'recover'];

const read = (path: string | undefined, setting: string): string | undefined =>
  path === undefined ? undefined : readNamedFile(path, setting);

/** Turns what is wrong with local files and secrets into a refusal. */
function refusing<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof Failure ? new Refusal([error.problem]) : error;
  }
}

function registriesOf({ artifacts }: Settings): LocalFiles['registries'] {
  const registries = Object.entries(artifacts?.registries ?? {}).map(([name, { caFile, password }]) => {
    const setting = `artifacts.registries.${name}`;
    return [
      name,
      { ca: read(caFile, `${setting}.caFile`), password: revealSecret(password, `${setting}.password`) },
    ] as const;
  });
  return Object.fromEntries(registries);
}

function localFilesOf({ etcd }: Settings): LocalFiles {
  return {
    externalEtcd: {
      ca: read(etcd.caFile, 'etcd.caFile'),
      cert: read(etcd.certFile, 'etcd.certFile'),
      key: read(etcd.keyFile, 'etcd.keyFile'),
    },
    registries: {},
  };
}

/** The connections of one command, and the observing and planning over them. */
export class Session {
  readonly access: Access;
  readonly concurrency: number;
  readonly localFiles: LocalFiles;
  private readonly settings: Settings;
  private gathered?: Promise<void>;
  private rendered?: Promise<Pick<Plan, 'problems' | 'warnings'>>;

  /** Reads the local files and secrets that the cluster file names, and connects to nothing yet. */
  constructor(
    readonly cluster: Cluster,
    readonly options: ConnectOptions,
  ) {
    this.settings = settingsOf(cluster);
    this.concurrency = options.concurrency ?? DEFAULT_CONCURRENCY;
    this.localFiles = refusing(() => {
      if (this.settings.azure) placeOf(this.settings.azure);
      for (const host of this.settings.hosts) targetOf(host, this.settings.ssh, options);
      return { ...localFilesOf(this.settings), addons: readAddons(this.settings) };
    });
    this.access = new Access(
      new Connections(milliseconds(this.settings.timeouts.connect)),
      this.localFiles.externalEtcd,
    );
  }

  limitOf(intent: Intent): Set<string> | undefined {
    return 'limit' in intent && intent.limit !== undefined ? selectHosts(this.cluster, intent.limit) : undefined;
  }

  /** `limit` names the workers to ask; control planes and etcd hosts always are. */
  observe(intent: Intent, limit?: Set<string>): Promise<Observed> {
    const { settings, concurrency } = this;
    const named = intent.action === 'remove' ? intent.hosts : intent.action === 'recover' ? intent.lost : [];
    const wantsUnlisted = (host: Host): boolean =>
      named.some((reference) => findHosts([host], reference).length > 0) ||
      (intent.action === 'apply' && intent.prune === true && !limit);
    return observe(this.access, {
      ...this.options,
      settings,
      concurrency,
      limit,
      wantsUnlisted,
      observeFeatures,
      vitals: intent.action === 'apply',
      wipeEtcd: 'wipeEtcd' in intent && intent.wipeEtcd,
    });
  }

  /** A limited reset may be a removal, which the other nodes' proxies must hear of. */
  async observeFor(intent: Intent): Promise<Observed> {
    // A program in JavaScript may pass any text.
    if (!ACTIONS.includes(intent.action)) {
      const message = `There is no action ${JSON.stringify(intent.action)}.`;
      throw new Refusal([{ code: 'usage', message, next: `Use one of ${ACTIONS.join(', ')}.` }]);
    }
    await (this.gathered ??= this.gather(intent));
    if (intent.action === 'backup' || (intent.action === 'apply' && intent.addons))
      return this.observe(intent, new Set());
    return this.observe(intent, intent.action === 'reset' ? undefined : this.limitOf(intent));
  }

  /** Opens and verifies the large local files that the command needs. */
  private async gather(intent: Intent): Promise<void> {
    const { settings, options } = this;
    const { action } = intent;
    // Commands that install nothing work without the registries' passwords.
    if (INSTALLING.includes(action)) this.localFiles.registries = refusing(() => registriesOf(settings));
    const bundle = INSTALLING.includes(action) ? settings.artifacts?.bundle : undefined;
    if (bundle !== undefined)
      this.localFiles.bundle = await (await import('./bundle.js')).openBundle(bundle, options.signal);
    const mayEncrypt = action === 'apply' || action === 'reset';
    if (
      action !== 'backup' &&
      action !== 'restore' &&
      !(mayEncrypt && (settings.etcd.backup ?? options.backupPassword))
    )
      return;
    const { backupFiles } = await import('./backup-files.js');
    const found = await attempt(backupFiles(intent, settings, options.backupPassword));
    if (found instanceof Failure) throw new Refusal([found.problem]);
    Object.assign(this.localFiles, found);
  }

  async plan(intent: Intent, observed: Observed): Promise<Plan> {
    const planned = await this.planWithLosses(intent, observed);
    if (planned.charts.length === 0 || planned.problems.length > 0) return planned;
    const { problems, warnings } = await (this.rendered ??= import('../features/addons/trial-render.js').then(
      ({ trialRender }) =>
        trialRender(planned, imageSourceOf(this.localFiles).openStore(planned.settings), this.options.signal),
    ));
    const warned = { ...planned, warnings: [...planned.warnings, ...warnings] };
    return problems.length > 0 ? refused(warned, problems) : warned;
  }

  /** Pods and volumes are many, so they are read only once a plan is known to empty nodes, which is then made again. */
  private async planWithLosses(intent: Intent, observed: Observed): Promise<Plan> {
    const request = { intent, limit: this.limitOf(intent), localFiles: this.localFiles };
    const first = plan(this.cluster, observed, request);
    if (first.vacated.length === 0 || first.problems.length > 0) return first;
    const holdings = await attempt(observeHoldings(this.access.kube(first.apiServers), first.vacated));
    if (holdings instanceof Failure) return refused(first, [holdings.problem]);
    return plan(this.cluster, { ...observed, holdings }, request);
  }

  close(): void {
    this.access.closeTunnels();
    this.access.connections.close();
  }
}

export async function withSession<T>(
  cluster: Cluster,
  options: ConnectOptions,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const session = new Session(cluster, options);
  try {
    return await work(session);
  } finally {
    session.close();
  }
}
