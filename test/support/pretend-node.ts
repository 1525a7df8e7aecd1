import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { base64 } from '../../src/base/shell.js';
import { timestamp, type ContainerState } from '../../src/operator/controller/objects.js';
import { decoded } from '../../src/operator/job/frozen.js';
import { REPORT_KEY, reportIn, type Report } from '../../src/operator/job/report.js';
import { pathIn } from '../../src/operator/resources/names.js';
import type { DataObject } from '../../src/operator/resources/schema.js';
import { NAMESPACE } from './kubean.js';
import { soon, type Bench } from './operator-bench.js';
import { MAIN } from './rig.js';

export interface Container {
  name: string;
  image: string;
  command: string[];
}

interface PodSpec {
  serviceAccountName: string;
  initContainers?: Container[];
  containers: Container[];
  volumes: { secret?: { secretName: string } }[];
}

export interface FullJob {
  metadata: { name: string; uid: string };
  spec: { suspend: boolean; activeDeadlineSeconds: number; template: { metadata: object; spec: PodSpec } };
}

/** Plays the Job controller and the kubelet for one operation. Containers run as processes of this machine. */
export class PretendPod {
  private readonly states = new Map<string, ContainerState>();
  private readonly startTime = timestamp();

  private constructor(
    private readonly bench: Bench,
    readonly job: FullJob,
  ) {}

  /** Waits until the operator has let the operation's Job go, then makes its pod. */
  static async of(bench: Bench, operation: string) {
    await soon(async () => (await bench.status(operation)).jobRef).toBeDefined();
    const path = pathIn(NAMESPACE, 'jobs', (await bench.status(operation)).jobRef!.name);
    await soon(async () => (await bench.kube.get<FullJob>(path))?.spec.suspend).toBe(false);
    const job = (await bench.kube.get<FullJob>(path))!;
    const { metadata, spec } = job.spec.template;
    await bench.kube.create(pathIn(NAMESPACE, 'pods'), { metadata: { ...metadata, name: job.metadata.name }, spec });
    return new PretendPod(bench, job);
  }

  get path() {
    return pathIn(NAMESPACE, 'pods', this.job.metadata.name);
  }

  get jobPath() {
    return pathIn(NAMESPACE, 'jobs', this.job.metadata.name);
  }

  private get spec() {
    return this.job.spec.template.spec;
  }

  async set(name: string, state: ContainerState, phase = 'Pending') {
    this.states.set(name, state);
    const statuses = (containers: Container[] = []) =>
      containers.map(({ name, image }) => ({ name, image, state: this.states.get(name) ?? { waiting: {} } }));
    const { initContainers, containers } = this.spec;
    await this.bench.kube.patch(`${this.path}/status`, {
      status: { phase, initContainerStatuses: statuses(initContainers), containerStatuses: statuses(containers) },
    });
  }

  async endJob(
    type: 'Complete' | 'Failed',
    reason = type === 'Failed' ? 'BackoffLimitExceeded' : 'CompletionsReached',
  ) {
    const [{ startTime }, time] = [this, timestamp()];
    const types = [type === 'Complete' ? 'SuccessCriteriaMet' : 'FailureTarget', type];
    const conditions = types.map((each) => ({ type: each, status: 'True', reason, lastTransitionTime: time }));
    const completionTime = type === 'Complete' ? time : undefined;
    await this.bench.kube.patch(`${this.jobPath}/status`, { status: { startTime, completionTime, conditions } });
  }

  async inputs() {
    const name = this.spec.volumes.find(({ secret }) => secret)!.secret!.secretName;
    return (await this.bench.kube.get<DataObject>(pathIn(NAMESPACE, 'secrets', name)))!.data!;
  }

  /** Reports for a built-in step that would need hosts. */
  async report(name: string, outputs: Partial<Report>) {
    const path = pathIn(NAMESPACE, 'secrets', JSON.parse(decoded(await this.inputs(), 'kubewright.json')).report);
    const report = { ...reportIn((await this.bench.kube.get<DataObject>(path))!.data), ...outputs };
    report.steps[name] ??= { status: 'Succeeded', startTime: timestamp(), endTime: timestamp() };
    await this.bench.kube.patch(path, { data: { [REPORT_KEY]: base64(JSON.stringify(report)) } });
    return { exitCode: 0, message: 'kubewright/1 0\n' };
  }

  /** Runs the containers in order, to the end of the Job. Those in `pretended` only report, or with null only exit. */
  async run(pretended: Record<string, Partial<Report> | null> = {}) {
    const containers = [...(this.spec.initContainers ?? []), ...this.spec.containers];
    for (const container of containers) {
      const { name } = container;
      const [startedAt, outputs] = [timestamp(), pretended[name]];
      if (outputs !== null) await this.set(name, { running: { startedAt } });
      const ending =
        outputs === null ? { exitCode: 0 } : await (outputs ? this.report(name, outputs) : this.execute(container));
      const phase = ending.exitCode !== 0 ? 'Failed' : container === containers.at(-1) ? 'Succeeded' : 'Pending';
      await this.set(name, { terminated: { ...ending, startedAt, finishedAt: timestamp() } }, phase);
      if (phase !== 'Pending') return this.endJob(phase === 'Failed' ? 'Failed' : 'Complete');
    }
  }

  private async execute({ name, command }: Container) {
    const root = mkdtempSync(join(tmpdir(), 'kubewright-pod-'));
    try {
      for (const folder of ['kubewright/inputs', 'auth', 'dev', 'bin'])
        mkdirSync(join(root, folder), { recursive: true });
      for (const [key, content] of Object.entries(await this.inputs()))
        writeFileSync(join(root, 'kubewright/inputs', key), content, 'base64');
      writeFileSync(join(root, 'dev/termination-log'), '');
      const [program = '', ...args] = command.map((word) => word.replace(/^(?=\/(kubewright|auth|dev)\b)/, root));
      const pod = await this.bench.kube.get<DataObject>(this.path);
      const env = {
        KUBECONFIG: await this.bench.kubeconfigOf(this.spec.serviceAccountName),
        KUBEWRIGHT_STATE_DIR: join(root, 'state'),
        KUBEWRIGHT_UNAVAILABLE: pod!.metadata.annotations![`kubewright.io/unavailable-${name}`] ?? '',
      };
      const words = program === 'kubewright' ? [process.execPath, MAIN, ...args] : [program, ...args];
      const { exitCode = 1 } = await execa(words[0]!, words.slice(1), {
        env,
        cwd: root,
        reject: false,
        stdin: 'ignore',
      });
      return { exitCode, message: readFileSync(join(root, 'dev/termination-log'), 'utf8') };
    } finally {
      rmSync(root, { recursive: true });
    }
  }
}
