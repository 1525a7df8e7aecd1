import type { Problem } from '../base/errors.js';
import type { PlanInputs } from './inputs.js';

export function apiUnavailable({ observed, hosts }: PlanInputs): Problem {
  const evidence = hosts.flatMap(({ host, api }) => (api?.reason === undefined ? [] : `${host.name}: ${api.reason}`));
  return {
    code: 'api-unavailable',
    message: observed.apiProblem?.message ?? 'No API server is ready.',
    evidence,
    next: 'Run kubewright apply without a limit to bring the control planes back.',
  };
}

export function etcdUnavailable({ observed }: PlanInputs): Problem {
  const { problem } = observed.etcd;
  return {
    code: problem?.code === 'etcd-split' ? problem.code : 'etcd-unavailable',
    message: `etcd does not answer with a quorum${problem ? `: ${problem.message}` : '.'}`,
    evidence: problem?.evidence,
    next: 'Check that it runs, that the control planes can reach it, and its certificates in the cluster file.',
  };
}
