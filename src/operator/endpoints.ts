import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { collectDefaultMetrics, Counter, Gauge, Registry } from 'prom-client';
import { messageOf } from '../base/errors.js';
import { refusal } from '../formats/source.js';
import type { Request } from '../kube/connection.js';
import type { Fleet } from './controller/fleet.js';

export interface Vitals {
  isLeader: () => boolean;
  isReady: () => boolean;
  fleet: () => Fleet;
}

export interface Address {
  host?: string;
  port: number;
}

/** Health and Prometheus metrics. */
export class Endpoints {
  private readonly registry = new Registry();
  private readonly requests: Counter;
  private readonly errors: Counter;
  private readonly server: Server;

  constructor(vitals: Vitals) {
    const named = (name: string, help: string, labelNames: string[] = []) =>
      ({ name: `kubewright_${name}`, help, labelNames, registers: [this.registry] as Registry[] }) as const;
    collectDefaultMetrics({ register: this.registry });
    this.requests = new Counter(named('api_requests_total', 'Requests to the API server', ['method', 'resource']));
    this.errors = new Counter(named('reconcile_errors_total', 'Passes over a cluster that failed and were repeated'));
    const leader = new Gauge(named('leader', '1 on the replica that leads'));
    const clusters = new Gauge(named('clusters', 'Clusters, on the leader'));
    const operations = new Gauge(named('operations', 'Operations by status, on the leader', ['status']));
    const metrics = (): Promise<string> => {
      const fleet = vitals.fleet();
      const statuses = fleet.operations.all().map(({ status }) => status?.status ?? 'Pending');
      leader.set(Number(vitals.isLeader()));
      clusters.set(fleet.clusters.all().length);
      for (const status of ['Pending', 'Running', 'Succeeded', 'Failed'])
        operations.set({ status }, statuses.filter((each) => each === status).length);
      return this.registry.metrics();
    };
    const answer = async (path: string | undefined): Promise<[number, string]> => {
      if (path === '/metrics') return [200, await metrics()];
      if (path === '/readyz' && !vitals.isReady()) return [503, 'not ready\n'];
      return path === '/healthz' || path === '/readyz' ? [200, 'ok\n'] : [404, 'not found\n'];
    };
    this.server = createServer((request, response) => {
      void answer(request.url?.split('?')[0])
        .catch((error: unknown): [number, string] => [500, messageOf(error)])
        .then(([status, text]) => response.writeHead(status, { 'content-type': this.registry.contentType }).end(text));
    });
  }

  readonly countRequest = ({ method = 'GET', path }: Request): void => {
    const [, resource = ''] = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/[^/]+)?\/(\w+)/.exec(path) ?? [];
    this.requests.inc({ method, resource });
  };

  readonly countError = (): void => this.errors.inc();

  /** Gives the port. */
  async listen({ host, port }: Address): Promise<number> {
    await once(this.server.listen(port, host), 'listening').catch((error: unknown) => {
      throw refusal({ code: 'usage', message: `Cannot listen: ${messageOf(error)}.`, next: 'Change --listen.' });
    });
    const address = this.server.address();
    return typeof address === 'object' && address ? address.port : port;
  }

  close(): void {
    this.server.close().closeAllConnections();
  }
}
