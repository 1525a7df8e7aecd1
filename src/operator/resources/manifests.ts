import { stringify } from 'yaml';
import { CONFINED } from '../job/job.js';
import type { OperatorSettings } from '../settings.js';
import { definitions } from './crds.js';
import { OPERATOR } from './names.js';
import { operatorGrants } from './rbac.js';

export interface Install extends OperatorSettings {
  /** Further namespaces whose ConfigMaps and Secrets may be referred to. */
  inputNamespace?: string[];
}

const PORT = 8080;

function deployment({ namespace, image, imagePullSecret, parallel, history, startTimeout }: Install): object {
  const labels = { 'app.kubernetes.io/name': OPERATOR };
  const flags = {
    namespace,
    image,
    parallel,
    history,
    'start-timeout': startTimeout,
    listen: `:${PORT}`,
    ...(imagePullSecret && { 'image-pull-secret': imagePullSecret }),
  };
  const probe = (path: string): object => ({ httpGet: { path, port: 'http' }, timeoutSeconds: 5 });
  const container = {
    name: 'operator',
    image,
    command: ['kubewright', 'operator', 'run', ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`)],
    ports: [{ name: 'http', containerPort: PORT }],
    readinessProbe: { ...probe('/readyz'), periodSeconds: 5 },
    livenessProbe: { ...probe('/healthz'), periodSeconds: 20 },
    resources: { requests: { cpu: '50m', memory: '128Mi' }, limits: { memory: '512Mi' } },
    securityContext: CONFINED,
    terminationMessagePolicy: 'FallbackToLogsOnError',
  };
  const apart = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: labels } };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: OPERATOR, namespace, labels },
    spec: {
      replicas: 2,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels, annotations: { 'prometheus.io/scrape': 'true', 'prometheus.io/port': String(PORT) } },
        spec: {
          serviceAccountName: OPERATOR,
          ...(imagePullSecret && { imagePullSecrets: [{ name: imagePullSecret }] }),
          topologySpreadConstraints: [{ ...apart, maxSkew: 1, whenUnsatisfiable: 'ScheduleAnyway' }],
          containers: [container],
        },
      },
    },
  };
}

/** A complete install, in the order in which it can be applied. */
export function installObjects(install: Install): object[] {
  const { namespace, inputNamespace = [] } = install;
  return [
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
    ...definitions(),
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: OPERATOR, namespace } },
    ...operatorGrants(namespace, [...new Set(inputNamespace)]),
    deployment(install),
  ];
}

export function installYaml(install: Install): string {
  const options = { version: '1.1', lineWidth: 0, aliasDuplicateObjects: false } as const;
  return installObjects(install)
    .map((object) => stringify(object, options))
    .join('---\n');
}
