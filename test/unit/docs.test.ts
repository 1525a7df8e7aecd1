import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { packageFile } from '../../src/base/paths.js';
import { clusterSchema } from '../../src/cluster/schema.js';
import { NEWEST_MINOR, OLDEST_MINOR, releaseOf } from '../../src/cluster/versions.js';

type Schema = z.core.JSONSchema.BaseSchema;

const read = (path: string): string => readFileSync(packageFile(path), 'utf8');
const filesIn = (folder: string, ending: string): string[] =>
  readdirSync(packageFile(folder), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith(ending))
    .map((name) => join(folder, name));

const pages = ['README.md', 'CONTRIBUTING.md', ...filesIn('docs', '.md')];
const manual = pages.map(read).join('\n');

/** Also finds both codes of `code: transient ? 'a' : 'b'`, and those in a `const code`. */
function codesIn(source: string): string[] {
  return [...source.matchAll(/\bcode(?::| =)\s+('[^']*'|[^,;{}]*\?[^,;{}]*)/g)].flatMap(([, value = '']) =>
    [...value.matchAll(/(?:^|[?:]\s+)'([a-z][a-z0-9-]*)'/g)].map(([, code = '']) => code),
  );
}

/** These have one row for all that is below them. */
const WHOLE = /^(addons|hosts\[\]\.ssh|network\.calico|.*\.volumes)$/;

function settingsIn(schema: unknown, path: string): string[] {
  if (typeof schema !== 'object' || WHOLE.test(path)) return [path];
  const { properties, items, additionalProperties } = schema as Schema;
  const isSection = (child: unknown): boolean => typeof child === 'object' && child !== null && 'properties' in child;
  if (isSection(items)) return settingsIn(items, `${path}[]`);
  if (isSection(additionalProperties)) return settingsIn(additionalProperties, `${path}.NAME`);
  if (!properties) return [path];
  return Object.entries(properties).flatMap(([key, child]) => settingsIn(child, path ? `${path}.${key}` : key));
}

test('every error code is in the manual', () => {
  const codes = new Set(filesIn('src', '.ts').flatMap((path) => codesIn(read(path))));
  expect([...codes]).toEqual(expect.arrayContaining(['locked', 'tls-failed', 'kubelet-unhealthy']));
  expect([...codes].filter((code) => !manual.includes(`\`${code}\``))).toEqual([]);
});

test('every setting of the cluster file is in the manual', () => {
  const settings = settingsIn(z.toJSONSchema(clusterSchema, { io: 'input', unrepresentable: 'any' }), '');
  expect(settings).toEqual(expect.arrayContaining(['hosts[].roles', 'artifacts.registries.NAME.mirrors']));
  const reference = read('docs/cluster-file.md');
  expect(settings.filter((setting) => !reference.includes(`\`${setting}\``))).toEqual([]);
});

test('the default versions in the manual are those of the code', () => {
  const page = read('docs/versions.md').replaceAll(/ +/g, ' ');
  for (let minor = OLDEST_MINOR; minor <= NEWEST_MINOR; minor += 1) {
    const { containerd, runc, cniPlugins, etcd, coredns, pause, helm, patch } = releaseOf(minor);
    expect(page).toContain([`1.${minor}`, containerd, runc, cniPlugins, etcd, coredns, pause, helm, patch].join(' | '));
  }
});

function anchorsOf(page: string): string[] {
  return [...read(page).matchAll(/^#+ (.*)$/gm)].map(([, title = '']) =>
    title
      .toLowerCase()
      .replaceAll(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

test.each(pages)('the links of %s lead somewhere', (page) => {
  const prose = read(page).replaceAll(/```[^]*?```|`[^`\n]*`/g, '');
  const broken = [...prose.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].filter(([, file, anchor]) => {
    const target = file ? join(dirname(page), file) : page;
    return !existsSync(packageFile(target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});
