import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import { attempt, Failure } from '../../base/errors.js';
import { CHECK_LABEL } from '../../cluster/layout.js';
import type { Kube } from '../../kube/client.js';
import { SYSTEM, type KubeObject, type Pod } from '../../kube/objects.js';
import { checkPod, MOST_BACKENDS, checkPolicy, checkService, JOBS, ownerJob, POLICIES } from './objects.js';

/** How long the objects outlive a check that was killed. */
const GRACE_S = 30;
const WRITES_AT_ONCE = 16;

/** The pods and the Service of one check. */
export class Fixture {
  readonly name = `kubewright-check-${randomBytes(4).toString('hex')}`;
  /** The nodes whose pods are behind the Service. */
  backends: string[] = [];
  private readonly selector = `${CHECK_LABEL}=${this.name}`;
  private heartbeat?: NodeJS.Timeout;

  constructor(
    private readonly kube: Kube,
    private readonly log: (text: string) => void,
  ) {}

  /** Gives the Service's addresses. */
  async create(image: string, nodes: string[]): Promise<string[]> {
    const { kube, name } = this;
    const start = Date.now();
    this.backends = nodes.slice(0, MOST_BACKENDS);
    await kube.create(JOBS, ownerJob(name, image, GRACE_S));
    this.heartbeat = setInterval(() => void this.prolong(start), (GRACE_S * 1000) / 4);
    const owner = { name, uid: (await kube.get<KubeObject>(`${JOBS}/${name}`))?.metadata.uid ?? '' };
    const writes = [
      [POLICIES, checkPolicy(owner)],
      [`${SYSTEM}/services`, checkService(owner)],
      ...nodes.map((node, index) => [`${SYSTEM}/pods`, checkPod(owner, image, node, index)] as const),
    ] as const;
    // All are waited for, so that none is made after the others have been taken away.
    const results = await pLimit(WRITES_AT_ONCE).map(writes, ([path, object]) => attempt(kube.create(path, object)));
    const failure = results.find((result) => result instanceof Failure);
    if (failure) throw failure;
    return (await kube.get<{ spec: { clusterIPs: string[] } }>(`${SYSTEM}/services/${name}`))?.spec.clusterIPs ?? [];
  }

  /** By node. */
  async pods(): Promise<Map<string, Pod>> {
    const pods = await this.kube.list<Pod>(`${SYSTEM}/pods`, { labelSelector: this.selector });
    return new Map(pods.map((pod) => [pod.spec.nodeName ?? '', pod]));
  }

  /** What cannot be deleted now goes with the Job, at its deadline. */
  async remove(): Promise<void> {
    clearInterval(this.heartbeat);
    const { kube, name } = this;
    const paths = [
      `${SYSTEM}/pods?labelSelector=${encodeURIComponent(this.selector)}`,
      `${SYSTEM}/services/${name}`,
      `${POLICIES}/${name}`,
    ];
    const options = { gracePeriodSeconds: 0, propagationPolicy: 'Background' };
    const owned = Promise.all(paths.map((path) => kube.delete(path, options)));
    const removed = await attempt(owned.then(() => kube.delete(`${JOBS}/${name}`, options)));
    if (removed instanceof Failure) this.log(`The objects of ${name} are left to Kubernetes: ${removed.message}\n`);
  }

  private async prolong(start: number): Promise<void> {
    const activeDeadlineSeconds = Math.ceil((Date.now() - start) / 1000) + GRACE_S;
    const patched = await attempt(this.kube.patch(`${JOBS}/${this.name}`, { spec: { activeDeadlineSeconds } }));
    if (patched instanceof Failure) this.log(`${patched.message}\n`);
  }
}
