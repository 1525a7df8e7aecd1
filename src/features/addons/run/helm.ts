import { Readable } from 'node:stream';
import { Failure } from '../../../base/errors.js';
import { base64, lastLines, sh } from '../../../base/shell.js';
import type { Addon } from '../../../cluster/addons/addon.js';
import { readyTimeoutMs, type Context } from '../../../procedures/context.js';
import { scriptFailure } from '../../../procedures/script-failure.js';
import type { Output } from '../../../ssh/shell.js';
import type { Scrub } from './scrub.js';

/** Where Helm runs. */
export interface HelmHost {
  host: string;
  program: string;
  kubeconfig: string;
  /** A folder in memory that only root reads. */
  scratch: string;
}

export type Named = Pick<Addon, 'name' | 'namespace'>;

export interface Upgrade extends Named {
  archive: Buffer;
  /** YAML texts; later ones win. */
  values: string[];
  scrub: Scrub;
}

const HISTORY = 10;
/** A CRD or a webhook that has only just been made. */
const NOT_YET =
  /failed calling webhook|the server could not find the requested resource|\btime(d ?)?out: request did not complete/i;

function helmFailure({ host }: HelmHost, name: string, output: Output, scrub: Scrub): Failure {
  const report = output.stderr.slice(Math.max(output.stderr.search(/^Error: /m), 0));
  const known = scriptFailure(host, { ...output, stderr: report });
  const lines = lastLines(scrub(report).replace(/^Error: ([A-Z ]+ FAILED: )?/, ''), Infinity);
  const [first = `it ended with status ${output.status}`, second = ''] = lines;
  const cause = first.endsWith(':') ? `${first} ${second}` : first;
  const hook = /\b(pre|post)-(install|upgrade|delete)\b.*(timed out|failed)|failed (pre|post)-|job \S+ failed/.test(
    report,
  );
  return new Failure(
    {
      code: hook ? 'addon-hook-failed' : 'helm-failed',
      host,
      message: `Helm failed on ${name}: ${cause.replace(/\.$/, '')}.`,
      evidence: lines.slice(cause === first ? 1 : 2).slice(0, 5),
      next: `Fix addons.${name}, then run the same command.`,
    },
    { transient: known.transient || NOT_YET.test(report) },
  );
}

/** Scripts travel on standard input, and Helm reads values from files. Its notes may show passwords, so they are dropped. */
function helmScript(context: Context, place: HelmHost, { name, namespace }: Named): string {
  return sh`set -eo pipefail
    umask 077
    work=${`${place.scratch}/addon-${name}`}
    mkdir -p "$work" && cd "$work"
    trap 'rm -rf "$work"' EXIT
    export HELM_CACHE_HOME=$work HELM_CONFIG_HOME=$work HELM_DATA_HOME=$work KUBECACHEDIR=$work HELM_DRIVER=secret
    helm() { ${place.program} "$@" --kubeconfig ${place.kubeconfig} --namespace ${namespace} --timeout ${readyTimeoutMs(context) / 1000}s >/dev/null; }\n`;
}

/** Installs or upgrades a release, and does not wait for its workloads. */
export async function helmUpgrade(context: Context, place: HelmHost, upgrade: Upgrade): Promise<void> {
  const { name, archive, values, scrub } = upgrade;
  const writer = context.writer(place.host);
  const work = `${place.scratch}/addon-${name}`;
  context.activity('sending the chart');
  const sent = await writer.exec(
    sh`umask 077 && mkdir -p ${work} && cd ${work} && cat >chart.tgz || exit 1
      [ "$(stat -c %s chart.tgz)" = ${archive.length} ] || { echo 'the transfer ended early: unexpected EOF' >&2; exit 1; }`,
    { input: Readable.from([archive]), signal: context.signal },
  );
  if (sent.status !== 0) throw scriptFailure(place.host, sent);

  context.activity('running Helm');
  const files = values.map((text, index) => sh`printf %s ${base64(text)} | base64 -d >${index}.yaml\n`);
  const flags = values.flatMap((_text, index) => ['--values', `${index}.yaml`]);
  const command = sh`helm upgrade --install ${name} ./chart.tgz --create-namespace --reset-values --history-max ${HISTORY} ${flags}\n`;
  const output = await writer.job(helmScript(context, place, upgrade) + files.join('') + command);
  context.log(scrub(output.stderr));
  if (output.status !== 0) throw helmFailure(place, name, output, scrub);
}

export async function helmUninstall(context: Context, place: HelmHost, release: Named): Promise<void> {
  context.activity('running Helm');
  const command = sh`helm uninstall ${release.name} --ignore-not-found\n`;
  const output = await context.writer(place.host).job(helmScript(context, place, release) + command);
  context.log(output.stderr);
  if (output.status !== 0) throw helmFailure(place, release.name, output, (text) => text);
}
