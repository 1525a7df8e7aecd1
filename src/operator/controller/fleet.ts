import type { Kube } from '../../kube/client.js';
import type { ManagementConnection } from '../client/connection.js';
import { Informer } from '../client/informer.js';
import { CLUSTER_ANNOTATION, CLUSTERS, OPERATIONS, PART_LABEL, pathIn } from '../resources/names.js';
import {
  clusterNameOf,
  type DataObject,
  type ManagedCluster,
  type Operation,
  type Stored,
} from '../resources/schema.js';
import type { Log, OperatorSettings } from '../settings.js';
import { slimJob, slimPod, type Job, type JobPod } from './objects.js';
import { inOrder } from './queue.js';

const clusterOf = ({ metadata }: Stored): string => metadata.annotations?.[CLUSTER_ANNOTATION] ?? '';

/** What the operator knows of the management cluster without asking it. */
export class Fleet {
  readonly clusters: Informer<ManagedCluster>;
  readonly operations: Informer<Operation>;
  readonly jobs: Informer<Job>;
  readonly pods: Informer<JobPod>;
  readonly reports: Informer<DataObject>;

  constructor(connection: ManagementConnection, namespace: string, touch: (cluster: string) => void) {
    const ours = (resource: 'jobs' | 'pods' | 'secrets', part: string) =>
      ({
        path: pathIn(namespace, resource),
        query: { labelSelector: `${PART_LABEL}=${part}` },
        onChange: (object: Stored) => touch(clusterOf(object)),
      }) as const;
    this.clusters = new Informer(connection, { path: CLUSTERS, onChange: ({ metadata }) => touch(metadata.name) });
    this.operations = new Informer(connection, { path: OPERATIONS, onChange: (each) => touch(clusterNameOf(each)) });
    this.jobs = new Informer(connection, { ...ours('jobs', 'job'), slim: slimJob });
    this.pods = new Informer(connection, { ...ours('pods', 'job'), slim: slimPod });
    this.reports = new Informer(connection, ours('secrets', 'report'));
  }

  get informers(): Pick<Informer<Stored>, 'run' | 'synced'>[] {
    return [this.clusters, this.operations, this.jobs, this.pods, this.reports];
  }

  cluster(name: string): ManagedCluster | undefined {
    return this.clusters.all().find(({ metadata }) => metadata.name === name && !metadata.deletionTimestamp);
  }

  /** Oldest first. */
  operationsOf(cluster: string): Operation[] {
    return inOrder(this.operations.all().filter((operation) => clusterNameOf(operation) === cluster));
  }

  podsOf(cluster: string): JobPod[] {
    return this.pods.all().filter((pod) => clusterOf(pod) === cluster);
  }
}

/** What the parts of the controller work with. */
export interface Tools {
  kube: Kube;
  fleet: Fleet;
  settings: OperatorSettings;
  log: Log;
  /** Has a cluster looked at again at this time, even if nothing changes. */
  recheck: (cluster: string, at: number) => void;
}
