import { boundedList, reportIn } from '../job/report.js';
import {
  belongsTo,
  HELD_ANNOTATION,
  OPERATION_LABEL,
  pathIn,
  reportName,
  unavailableAnnotation,
} from '../resources/names.js';
import { clusterNameOf, isFinal, type DataObject, type Operation, type Ref } from '../resources/schema.js';
import { assess, type Assessment, type Evidence, type Remedy } from './assess.js';
import type { Tools } from './fleet.js';
import type { Job, JobPod } from './objects.js';
import { publish } from './outputs.js';
import { hasEnded } from './step-status.js';
import { MERGE, writeStatus } from './writes.js';

type Sighting = Pick<Evidence, 'job' | 'pod' | 'report'>;

/** A Job that Kubean started has none of our labels, so no watch tells of it. */
const UNWATCHED_POLL_MS = 10_000;

function cached({ fleet }: Tools, operation: Operation, jobRef: Ref): Sighting {
  const isOwn = (object: Job | JobPod | DataObject): boolean => belongsTo(object, operation);
  return {
    job: fleet.jobs.all().find((job) => job.metadata.name === jobRef.name && isOwn(job)),
    pod: fleet.pods.all().find(isOwn),
    report: reportIn(fleet.reports.all().find(isOwn)?.data),
  };
}

/** In this order, the pod and the report are at least as new as the Job. */
async function fetched({ kube, settings: { namespace } }: Tools, operation: Operation, jobRef: Ref): Promise<Sighting> {
  const job = await kube.get<Job>(pathIn(jobRef.namespace, 'jobs', jobRef.name));
  const labelSelector = `${OPERATION_LABEL}=${operation.metadata.uid}`;
  const [pod] = await kube.list<JobPod>(pathIn(namespace, 'pods'), { labelSelector });
  const report = await kube.get<DataObject>(pathIn(namespace, 'secrets', reportName(operation)));
  return { job: job && belongsTo(job, operation) ? job : undefined, pod, report: reportIn(report?.data) };
}

async function apply({ kube, fleet, settings }: Tools, remedy: Remedy, { job, pod }: Sighting): Promise<void> {
  const jobPath = pathIn(settings.namespace, 'jobs', job?.metadata.name ?? '-');
  const podPath = pathIn(settings.namespace, 'pods', pod?.metadata.name ?? '-');
  const patchJob = async (body: object): Promise<void> => {
    const written = await kube.call<Job>({ method: 'PATCH', path: jobPath, body, contentType: MERGE }, 404);
    if (written) fleet.jobs.wrote(written);
  };
  switch (remedy.kind) {
    case 'release': {
      // With the version, a Job that has run and was suspended since is not let go a second time.
      const metadata = { resourceVersion: job?.metadata.resourceVersion, annotations: { [HELD_ANNOTATION]: null } };
      return patchJob({ metadata, spec: { suspend: false } });
    }
    case 'stop-job':
      // Unlike deleting it, this leaves a Job that says it failed.
      return patchJob({ spec: { activeDeadlineSeconds: 1 } });
    case 'delete-job':
      return kube.delete(jobPath, { propagationPolicy: 'Background' });
    case 'delete-pod':
      return kube.delete(podPath);
    case 'substitute': {
      const isLast = pod?.status?.containerStatuses?.some(({ name }) => name === remedy.step);
      const body = {
        metadata: { annotations: { [unavailableAnnotation(remedy.step)]: remedy.reason } },
        spec: { [isLast ? 'containers' : 'initContainers']: [{ name: remedy.step, image: settings.image }] },
      };
      await kube.call(
        { method: 'PATCH', path: podPath, body, contentType: 'application/strategic-merge-patch+json' },
        404,
      );
    }
  }
}

/** Brings the status of a running operation up to date. It needs no memory of what went before. */
export async function follow(tools: Tools, operation: Operation): Promise<void> {
  const { status = {} } = operation;
  const { jobRef } = status;
  if (!jobRef) return;
  const judge = (sighting: Sighting): Assessment =>
    assess({ ...sighting, status, now: Date.now(), startTimeoutMs: tools.settings.startTimeout * 1000 });
  const isEnding = ({ status: next }: Assessment): boolean => isFinal({ ...operation, status: next });
  let sighting = cached(tools, operation, jobRef);
  let assessment = judge(sighting);
  // Watches lag, each by its own amount, so what cannot be taken back rests on a fresh look.
  if (isEnding(assessment) || (assessment.status.error && !status.error)) {
    sighting = await fetched(tools, operation, jobRef);
    assessment = judge(sighting);
  }
  const countEnded = ({ steps = [] }: typeof status): number => steps.filter(hasEnded).length;
  const hasNews = isEnding(assessment) || countEnded(assessment.status) > countEnded(status);
  const unstored = hasNews ? await publish(tools, operation, sighting.report) : [];
  const warnings = boundedList([...(isEnding(assessment) ? unstored : []), ...(assessment.status.warnings ?? [])]);
  await writeStatus(tools, operation, { ...assessment.status, warnings });
  if (assessment.remedy) await apply(tools, assessment.remedy, sighting);
  const unwatched = status.format === undefined && !isEnding(assessment);
  const recheckAt = unwatched ? Date.now() + UNWATCHED_POLL_MS : assessment.recheckAt;
  if (recheckAt !== undefined) tools.recheck(clusterNameOf(operation), recheckAt);
}
