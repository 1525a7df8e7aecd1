// Links the compiled command line into a few files in dist/bin, because Node.js takes longer to load hundreds of
// modules than `validate` takes to work. The library stays as tsc wrote it.
import { chmodSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { build } from 'rolldown';

/** The libraries that most commands load. All others are imported from node_modules. */
const LINKED = ['commander', 'diff', 'fastest-levenshtein', 'ipaddr.js', 'smol-toml', 'yaml', 'zod'];

const groups = [
  // Not main.js: it awaits the command, so nothing that a command imports may wait for it.
  { name: 'start', tags: ['$initial'], test: (id) => !id.endsWith('cli/main.js'), priority: 1 },
  { name: 'read', test: /dist\/(formats\/(load|redact)|cli\/(passwords|exit))\.js$/ },
];

await build({
  input: { kubewright: 'dist/cli/main.js' },
  platform: 'node',
  checks: { ineffectiveDynamicImport: false },
  external: (id) => !id.startsWith('.') && !isAbsolute(id) && !LINKED.includes(id),
  // As deep as dist/base, from where the package's files are found.
  output: { dir: 'dist/bin', cleanDir: true, comments: false, codeSplitting: { groups } },
});
chmodSync('dist/bin/kubewright.js', 0o755);

const licences = LINKED.map((name) => {
  const file = readdirSync(`node_modules/${name}`).find((each) => each.startsWith('LICENSE'));
  return `${name}\n\n${readFileSync(`node_modules/${name}/${file}`, 'utf8')}`;
});
writeFileSync('dist/bin/LICENSES.txt', licences.join('\n\n'));
