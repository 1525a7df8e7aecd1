// A folder may import only from the rows below its own.
const layers = [
  ['cli'],
  ['lab', 'azure', 'operator'],
  ['operations', 'formats', 'runs'],
  ['flows'],
  ['features'],
  ['planning'],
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

// The registries, and the interfaces of what they hold.
const INTERFACES = [
  '^src/features/index[.]ts$',
  '^src/features/[^/]+/(index|pod-network|api-access|image-source)[.]ts$',
];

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
      name: 'flows-use-features-through-their-registries',
      severity: 'error',
      from: { path: '^src/flows/' },
      to: { path: '^src/features/', pathNot: INTERFACES },
    },
    {
      name: 'features-use-each-other-through-their-registries',
      severity: 'error',
      from: { path: '^src/features/([^/]+)/' },
      to: { path: '^src/features/', pathNot: ['^src/features/$1/', ...INTERFACES] },
    },
    {
      name: 'choices-do-not-know-each-other',
      severity: 'error',
      from: { path: '^src/features/(network|api-access|images)/([^/]+)/' },
      to: { path: '^src/features/$1/[^/]+/', pathNot: '^src/features/$1/$2/' },
    },
    {
      name: 'only-the-registries-know-networks-and-api-access',
      severity: 'error',
      from: { pathNot: '^src/features/' },
      to: { path: '^src/features/(network|api-access)/[^/]+/' },
    },
    {
      name: 'no-cycles',
      severity: 'error',
      from: {},
      to: { circular: true },
    },
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
  },
};
