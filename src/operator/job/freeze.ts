import { readFileSync } from 'node:fs';
import { attempt, Failure } from '../../base/errors.js';
import { packageFile } from '../../base/paths.js';
import { base64 } from '../../base/shell.js';
import { refusal } from '../../formats/source.js';
import { ApiFailure, type Kube } from '../../kube/client.js';
import { isName, pathIn, reportName } from '../resources/names.js';
import { FORMAT, type DataObject, type ManagedCluster, type Operation, type Ref } from '../resources/schema.js';
import { decoded, FILES, RESERVED_PREFIX, savesData, type Frozen, type Step } from './frozen.js';
import { hasSealedPasswords, openPasswords, passwordsIn } from './passwords.js';
import { stepsOf } from './steps.js';

/** Keys and their contents, in base64. */
type Data = Record<string, string>;

/** A Secret holds 1 MiB. */
const MOST_BYTES = 1_000_000;

export function badReference(message: string, next = 'Create it, then create the operation again.'): Error {
  return refusal({ code: 'bad-reference', message, next });
}

/** The content of an object that must have one of `keys`. */
async function read(kube: Kube, kind: 'ConfigMap' | 'Secret', ref: Ref, keys: string[]): Promise<Data> {
  const title = `The ${kind} ${ref.namespace}/${ref.name}`;
  if (!isName(ref.namespace) || !isName(ref.name)) throw badReference(`${title} has no valid name.`, 'Correct it.');
  const path = pathIn(ref.namespace, kind === 'Secret' ? 'secrets' : 'configmaps', ref.name);
  const object = await attempt(kube.get<DataObject>(path));
  if (object instanceof ApiFailure && object.status === 403) {
    const next = `Install the operator with --input-namespace ${ref.namespace}.`;
    throw badReference(`${title} is in a namespace that the operator may not read.`, next);
  }
  if (object instanceof Failure) throw object;
  if (!object) throw badReference(`${title} does not exist.`);
  const entries = Object.entries(object.data ?? {}).map(([key, value]): [string, string] => [
    key,
    kind === 'Secret' ? value : base64(value),
  ]);
  const data = { ...object.binaryData, ...Object.fromEntries(entries) };
  if (keys.length === 0 || keys.some((key) => Object.hasOwn(data, key))) return data;
  throw badReference(`${title} has no key ${keys.join(' or ')}.`, 'Add it, then create the operation again.');
}

/** Kubean takes a reference with an empty name for none. */
function firstSet(...refs: (Ref | undefined)[]): Ref | undefined {
  return refs.find((ref) => ref?.name);
}

async function readHosts(kube: Kube, ref: Ref, namespace: string): Promise<Data> {
  const data = await read(kube, 'ConfigMap', ref, [FILES.inventory, FILES.native]);
  if (FILES.inventory in data && FILES.native in data)
    throw badReference(`The ConfigMap ${ref.name} has both ${FILES.inventory} and ${FILES.native}.`, 'Keep one.');
  const inventory = decoded(data, FILES.inventory);
  if (!hasSealedPasswords(inventory)) return data;
  const config = await read(kube, 'ConfigMap', { namespace, name: 'kubean-config' }, ['sk']);
  const key = Buffer.from(decoded(config, 'sk'), 'base64').toString();
  return { ...data, [FILES.inventory]: base64(openPasswords(inventory, key)) };
}

async function scriptFiles(kube: Kube, steps: Step[]): Promise<Data> {
  const files: Data = {};
  for (const { name, title, script, source } of steps) {
    if (script === undefined) continue;
    files[FILES.wrapper] ??= readFileSync(packageFile('assets/operator/hook.sh'), 'base64');
    files[FILES.script(name)] = base64(`${script}\n`);
    if (source) files[FILES.source(name)] = (await read(kube, 'ConfigMap', source.ref, [title]))[title] ?? '';
  }
  return files;
}

/** One a line, for `grep -F`. Never empty, since an empty list means different things to different greps. */
function secretLines(settings: string[], secret: Data): string {
  const whole = Object.keys(secret).flatMap((key) => decoded(secret, key).split(/\r?\n/));
  const lines = ['PRIVATE KEY', ...whole, ...settings.flatMap(passwordsIn)].filter((line) => line.trim() !== '');
  return `${[...new Set(lines)].join('\n')}\n`;
}

function requireClaim(steps: Step[], { spec }: ManagedCluster): void {
  const step = steps.find(({ builtIn }) => builtIn?.name === 'backup' || builtIn?.args.wipeEtcd);
  if (!step || spec.backup) return;
  const message = `${step.title} saves etcd's data, which would be lost with the pod.`;
  throw refusal({
    code: 'no-backup-claim',
    message,
    step: step.name,
    next: "Set the Cluster's spec.backup.claimName.",
  });
}

/** Reads all that an operation refers to. Gives the content of the Secret that its Job runs from. */
export async function freeze(
  kube: Kube,
  namespace: string,
  operation: Operation,
  cluster: ManagedCluster,
): Promise<{ frozen: Frozen; data: Data }> {
  const { spec } = operation;
  const [hostsRef = cluster.spec.hostsConfRef, varsRef, keyRef] = (
    ['hostsConfRef', 'varsConfRef', 'sshAuthRef'] as const
  ).map((field) => firstSet(spec[field], cluster.spec[field]));
  const steps = stepsOf(spec, keyRef !== undefined);
  requireClaim(steps, cluster);

  const hosts = await readHosts(kube, hostsRef, namespace);
  const native = FILES.native in hosts;
  const vars = varsRef && (await read(kube, 'ConfigMap', varsRef, native ? [] : [FILES.variables]));
  const secret = keyRef ? await read(kube, 'Secret', keyRef, native ? [] : [FILES.key]) : {};
  const reserved = Object.keys({ ...hosts, ...secret }).find((key) => key.startsWith(RESERVED_PREFIX));
  if (reserved) throw badReference(`The key ${reserved} starts with a reserved word.`, 'Rename it.');
  const { backup } = cluster.spec;
  if (backup?.passwordRef && steps.some(savesData))
    secret[FILES.backupPassword] = (await read(kube, 'Secret', backup.passwordRef, ['password'])).password ?? '';

  const frozen: Frozen = {
    format: FORMAT,
    namespace,
    operation: operation.metadata.name,
    cluster: cluster.metadata.name,
    clusterUid: cluster.metadata.uid,
    image: spec.image,
    resources: spec.resources,
    activeDeadlineSeconds: spec.activeDeadlineSeconds,
    hostsFile: native ? FILES.native : FILES.inventory,
    claimName: steps.some(savesData) ? backup?.claimName : undefined,
    report: reportName(operation),
    steps,
  };
  const extraArgs = [spec, ...(spec.preHook ?? []), ...(spec.postHook ?? [])].map((hook) => hook.extraArgs ?? '');
  const settings = [decoded(hosts, frozen.hostsFile), decoded(vars, FILES.variables), ...extraArgs];
  const data = {
    ...hosts,
    ...secret,
    ...(await scriptFiles(kube, steps)),
    [FILES.variables]: base64(decoded(vars, FILES.variables).trim() === '' ? '{}\n' : decoded(vars, FILES.variables)),
    [FILES.secrets]: base64(secretLines(settings, secret)),
    [FILES.plan]: base64(JSON.stringify(frozen)),
  };
  if (Object.values(data).reduce((sum, text) => sum + Buffer.byteLength(text, 'base64'), 0) <= MOST_BYTES)
    return { frozen, data };
  const message = `The inputs of the operation come to more than ${MOST_BYTES} bytes.`;
  throw refusal({ code: 'input-too-large', message, next: 'Use host ranges and group variables.' });
}
