import { format } from 'prettier';
import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { CONNECTION_RESTRICTIONS, CONNECTION_RULES } from '../../../src/formats/dialects/connection.js';
import type { Dialect, Restriction, Rule } from '../../../src/formats/dialects/dialect.js';
import { DIALECTS } from '../../../src/formats/dialects/recognise.js';
import { clusterJsonSchema } from '../../../src/formats/json-schema.js';

// `npm run generate` rewrites the files that these tests compare with.

const code = (words: string[]): string => words.map((word) => (word ? `\`${word}\`` : 'empty')).join(', ');

function table(head: string[], rows: string[][]): string {
  return [head, head.map(() => '---'), ...rows].map((row) => `| ${row.join(' | ')} |`).join('\n');
}

function ruleTable(rules: Rule[], prefix = ''): string {
  const rows = rules.map(({ from, to, note = '' }) => [code(from), code([prefix + to]), note]);
  return table(['Variable', 'Setting', 'Note'], rows);
}

function restrictionTable(restrictions: Restriction[]): string {
  const rows = restrictions.map(({ name, allowed, why }) => [code([name]), code(allowed), why]);
  return `Any other value of these is a problem:\n\n${table(['Variable', 'Allowed', 'Because'], rows)}`;
}

function section({ name, hostRules, clusterRules, restrictions, defaults }: Dialect): string[] {
  return [
    `## ${name}`,
    ruleTable(hostRules, 'hosts[].'),
    ruleTable(clusterRules),
    restrictionTable(restrictions),
    `Where the inventory says nothing, these take the place of Kubewright's own defaults:`,
    `\`\`\`yaml\n${stringify(defaults)}\`\`\``,
  ];
}

it('has a current JSON Schema', async () => {
  const schema = `${JSON.stringify(clusterJsonSchema(), null, 2)}\n`;
  await expect(schema).toMatchFileSnapshot('../../../schema/cluster.schema.json');
}, 60_000);

it('has a current page of inventory variables', async () => {
  const page = [
    '# Inventory variables',
    'Each variable that Kubewright acts on, with the setting of the cluster file that it becomes. [Inventories](inventories.md) says how the files are read. `npm run generate` writes this page from the tables that do the reading.',
    '## Connection, in every dialect',
    'Where a row has several names for one value, the first that is set wins.',
    ruleTable(CONNECTION_RULES, 'hosts[].'),
    restrictionTable(CONNECTION_RESTRICTIONS),
    ...DIALECTS.flatMap(section),
  ].join('\n\n');
  const formatted = await format(page, { parser: 'markdown', printWidth: 120, singleQuote: true });
  await expect(formatted).toMatchFileSnapshot('../../../docs/inventory-variables.md');
}, 60_000);
