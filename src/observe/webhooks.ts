import { attempt, Failure } from '../base/errors.js';
import type { Finding } from '../diagnosis/rule.js';
import type { Kube } from '../kube/client.js';
import { conditionOf, type Condition, type KubeObject } from '../kube/objects.js';

interface Webhook {
  name: string;
  failurePolicy?: string;
  clientConfig: { service?: { namespace: string; name: string } };
}

/** A webhook has at most 30 s to answer. */
const DRY_RUN_TIMEOUT_MS = 35_000;

async function strictWebhooks(kube: Kube): Promise<{ kind: string; owner: string; webhook: Webhook }[]> {
  const lists = ['mutatingwebhookconfiguration', 'validatingwebhookconfiguration'].map(async (kind) =>
    (await kube.list<KubeObject & { webhooks?: Webhook[] }>(`/apis/admissionregistration.k8s.io/v1/${kind}s`)).flatMap(
      ({ metadata, webhooks = [] }) => webhooks.map((webhook) => ({ kind, owner: metadata.name, webhook })),
    ),
  );
  return (await Promise.all(lists)).flat().filter(({ webhook }) => webhook.failurePolicy !== 'Ignore');
}

async function missingBackend(kube: Kube, { clientConfig: { service } }: Webhook): Promise<string | undefined> {
  if (!service) return undefined;
  const { namespace, name } = service;
  const found = await kube.get<{ spec: { type: string } }>(`/api/v1/namespaces/${namespace}/services/${name}`);
  if (!found) return `its Service ${namespace}/${name} does not exist`;
  const slices = await kube.list<{ endpoints?: { conditions: { ready?: boolean } }[] | null }>(
    `/apis/discovery.k8s.io/v1/namespaces/${namespace}/endpointslices`,
    { labelSelector: `kubernetes.io/service-name=${name}` },
  );
  const serves = slices.some(({ endpoints }) => endpoints?.some(({ conditions }) => conditions.ready !== false));
  return serves || found.spec.type === 'ExternalName' ? undefined : `its Service ${namespace}/${name} has no ready pod`;
}

/** A dry run goes through admission and stores nothing. Gives the API server's answers. */
async function dryRuns(kube: Kube): Promise<string> {
  const metadata = { generateName: 'kubewright-dry-run-' };
  const objects = { configmaps: { metadata }, pods: { metadata, spec: { containers: [{ name: 'a', image: 'a' }] } } };
  const replies = Object.entries(objects).map(async ([resource, body]) => {
    const path = `/api/v1/namespaces/default/${resource}?dryRun=All`;
    const reply = await attempt(kube.call({ method: 'POST', path, body, timeoutMs: DRY_RUN_TIMEOUT_MS }));
    return reply instanceof Failure ? reply.message : '';
  });
  return (await Promise.all(replies)).join('\n');
}

/** The admission webhooks that reject writes because they cannot be asked. */
export async function observeWebhooks(kube: Kube): Promise<Finding[]> {
  const webhooks = await strictWebhooks(kube);
  if (webhooks.length === 0) return [];
  const answers = (await dryRuns(kube)).split('\n');
  const findings = webhooks.map(async ({ kind, owner, webhook }): Promise<Finding[]> => {
    const answer = answers.find((line) => line.includes(`failed calling webhook "${webhook.name}"`));
    const reason = (await missingBackend(kube, webhook)) ?? answer?.replace(/^.*": /, '');
    return reason === undefined ? [] : [{ kind: 'webhook-down', details: [kind, owner, webhook.name, reason] }];
  });
  return (await Promise.all(findings)).flat();
}

/** While an extension API is down, discovery fails and no namespace can be deleted. */
export async function observeApiServices(kube: Kube): Promise<Finding[]> {
  type ApiService = KubeObject & { spec: { service?: unknown }; status: { conditions?: Condition[] } };
  return (await kube.list<ApiService>('/apis/apiregistration.k8s.io/v1/apiservices')).flatMap((each) => {
    const { status, message = '' } = conditionOf(each, 'Available') ?? {};
    return each.spec.service && status === 'False'
      ? { kind: 'apiservice-down', details: [each.metadata.name, message] }
      : [];
  });
}
