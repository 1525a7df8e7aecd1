import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, it } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { packageFile } from '../../../src/base/paths.js';
import { stepsOf } from '../../../src/operator/job/steps.js';
import { definitions } from '../../../src/operator/resources/crds.js';

const DATA = packageFile('../shared/data/kubean');

interface Schema {
  type?: string;
  required?: string[];
  properties?: Record<string, Schema>;
  items?: Schema;
}

interface Definition {
  spec: { scope: string; names: { plural: string }; versions: { schema: { openAPIV3Schema: Schema } }[] };
}

function fieldsIn({ properties = {}, required = [], items }: Schema, path = ''): string[] {
  return [
    ...(items ? fieldsIn(items, `${path}[]`) : []),
    ...required.map((name) => `required ${path}.${name}`),
    ...Object.entries(properties).flatMap(([name, child]) => [
      `${child.type} ${path}.${name}`,
      ...fieldsIn(child, `${path}.${name}`),
    ]),
  ];
}

const fieldsOf = ({ spec }: Definition) => fieldsIn(spec.versions[0]!.schema.openAPIV3Schema);
const isDemand = (field: string) => field.startsWith('required ');

beforeEach(({ skip }) => skip(!existsSync(DATA), "Kubean's files are not beside the checkout"));

it.each(definitions() as Definition[])('$spec.names.plural have all of its fields, and require no more', (ours) => {
  const theirs: Definition = parse(readFileSync(join(DATA, `crds/kubean.io_${ours.spec.names.plural}.yaml`), 'utf8'));
  const [own, original] = [fieldsOf(ours), fieldsOf(theirs)];
  expect(ours.spec).toMatchObject({ scope: theirs.spec.scope, names: theirs.spec.names });
  expect(original).toContain('string .spec.hostsConfRef.name');
  expect(original.filter((field) => !isDemand(field) && !own.includes(field))).toEqual([]);
  const isInKubean = (field: string) => original.some((each) => each.endsWith(/ [^ ]*(?=\.\w+$)/.exec(field)![0]));
  const demands = own.filter((field) => isDemand(field) && isInKubean(field));
  expect(demands.filter((field) => !original.includes(field))).toEqual([]);
});

it('every action in its current examples is built in', () => {
  const operations = readdirSync(join(DATA, 'examples'), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.yml'))
    .flatMap((name) => parseAllDocuments(readFileSync(join(DATA, 'examples', name), 'utf8')).map((each) => each.toJS()))
    .filter(({ kind }) => kind === 'ClusterOperation');
  expect(operations.length).toBeGreaterThanOrEqual(8);
  expect(operations.flatMap(({ spec }) => stepsOf(spec, false)).filter(({ builtIn }) => !builtIn)).toEqual([]);
});
