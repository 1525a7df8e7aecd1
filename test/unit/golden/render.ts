// Turns a plan into text. No step reaches a host: each runs until it needs an answer that only a cluster has.
import { createHash } from 'node:crypto';
import { hostAsset } from '../../../src/base/shell.js';

const digest = (text) => createHash('sha256').update(text).digest('hex').slice(0, 12);

/** Sentences are left out, so that they can be reworded. */
export function planText(plan) {
  const coded = (kind) => plan[`${kind}s`].map(({ code, host }) => `${kind} ${code} ${host ?? ''}`.trim());
  const steps = [...plan.steps, ...plan.refusedSteps].map(({ id, phase, after, restarts, diff }) =>
    [
      `${id} (${phase})`,
      after.length > 0 && `after ${after.toSorted().join(' ')}`,
      restarts?.length > 0 && `restarts ${restarts.join(' ')}`,
      diff && `diff ${digest(diff)}`,
    ]
      .filter(Boolean)
      .join('; '),
  );
  const lists = { locks: plan.locks, vacated: plan.vacated, api: plan.apiServers.map(({ name }) => name) };
  return [
    ...steps,
    ...coded('problem'),
    ...coded('warning'),
    ...Object.entries(lists).map(([name, items]) => `${name}: ${items.join(' ')}`.trim()),
    `continues: ${plan.continues}\n`,
  ].join('\n');
}

class NoCluster extends Error {}

async function scriptsOf(step, { settings, etcdRoutes }) {
  const scripts = [];
  const exec = async (script) => {
    scripts.push(script.split(hostAsset('node.sh')).at(-1));
    // Every program that a script asks about is in the host's store.
    const stdout = script.includes('$(stat -c %s.%Y "$path")')
      ? script.match(/\/opt\/kubewright\/[\w./-]+/g).join('\n')
      : '';
    return { status: 0, stdout, stderr: '' };
  };
  const refuse = () => {
    throw new NoCluster();
  };
  const absent = (own = {}, call = refuse) => new Proxy(own, { get: (target, key) => target[key] ?? call });
  const ignore = () => {};
  const context = {
    ...{
      settings,
      etcdRoutes,
      kube: absent({ pages: refuse }, async () => refuse()),
      store: absent(),
      signal: AbortSignal.abort(new NoCluster()),
    },
    ...{ log: ignore, activity: ignore, progress: ignore, notice: ignore },
    access: absent({ connections: { shell: () => ({ exec }) } }),
    writer: () => ({ exec, job: exec }),
  };
  await Promise.allSettled([(async () => step.run(context))()]);
  return scripts;
}

const WRITES = [/^(\s*kw_file (\S+) (\d+) )(\S+)$/gm, /(?<=printf %s )(\S+)( \| base64 -d \| kw_write (\S+) (\d+))/g];

/** Each distinct script that the steps send, and each file that those write. */
export async function hostTexts(plan) {
  const [scripts, files] = [new Map(), new Map()];
  const keep = (path, mode, encoded) => {
    const text = Buffer.from(encoded, 'base64')
      .toString()
      .replace(/-----BEGIN[^]*/, 'a new key\n')
      .replace(/(?<="secret": ")[^"]+/g, 'a new key');
    // The scripts among them are files of assets/host.
    files.set(`${path} ${mode} ${digest(text)}`, path.endsWith('.sh') ? '' : text);
    return digest(text);
  };
  for (const step of plan.steps)
    for (const script of await scriptsOf(step, plan)) {
      const text = script
        .replace(WRITES[0], (_, start, path, mode, encoded) => start + keep(path, mode, encoded))
        .replace(WRITES[1], (_, encoded, rest, path, mode) => keep(path, mode, encoded) + rest);
      if (!scripts.has(text)) scripts.set(text, step.id);
    }
  return {
    scripts: `#!/bin/bash\n${[...scripts].map(([text, id]) => `\n# ${id}\n(\n${text.trim()}\n)\n`).join('')}`,
    files: [...files].map(([heading, text]) => `==> ${heading}\n${text}\n`).join(''),
  };
}
