// A folder may import only from the rows below its own.
const layers = [
  ['cli'],
  ['lab', 'azure', 'operator'],
  ['operations', 'formats', 'runs'],
  ['plan'],
  ['procedures'],
  ['components'],
  ['backup'],
  ['observe'],
  ['kube', 'etcd'],
  ['bundle', 'diagnosis'],
  ['ssh', 'artifacts'],
  ['cluster', 'runner'],
  ['base'],
];

const direction = layers.flatMap((row, index) =>
  row.map((folder) => ({
    name: `direction-${folder}`,
    severity: 'error',
    from: { path: `^src/${folder}/` },
    to: {
      path: `^src/(${layers
        .slice(0, index + 1)
        .flat()
        .join('|')})/`,
      pathNot: `^src/${folder}/`,
    },
  })),
);

module.exports = {
  forbidden: [
    ...direction,
    {
      name: 'only-the-command-line-knows-the-lab',
      severity: 'error',
      from: { pathNot: '^src/(lab|cli)/' },
      to: { path: '^src/lab/' },
    },
    {
      name: 'no-cycles',
      severity: 'error',
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ['type-only'] } },
    },
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
  },
};
