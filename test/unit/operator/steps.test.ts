import { execFileSync } from 'node:child_process';
import { constants, generateKeyPairSync, publicEncrypt } from 'node:crypto';
import fc from 'fast-check';
import { quote } from 'shlex';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { Refusal } from '../../../src/base/errors.js';
import { kubeanDigest } from '../../../src/operator/controller/accept.js';
import { parseArguments, wordsOf } from '../../../src/operator/job/arguments.js';
import { openPasswords, passwordsIn } from '../../../src/operator/job/passwords.js';
import { stepsOf } from '../../../src/operator/job/steps.js';
import type { OperationSpec } from '../../../src/operator/resources/schema.js';
import { playbook, ref, shell } from '../../support/kubean.js';

const steps = (spec: Omit<OperationSpec, 'cluster'>) => stepsOf({ cluster: 'a', image: 'hooks:1', ...spec }, true);

function problemsOf(work: () => unknown) {
  try {
    work();
    return [];
  } catch (error) {
    if (error instanceof Refusal) return error.problems;
    throw error;
  }
}

describe('extraArgs', () => {
  it("are read as ansible-playbook's", () => {
    expect(parseArguments(`--limit=w1,w2 \\\n -e "{a: ['\\$b']}" -e c=d -u=ops -f 3 -vvv -b\n`)).toMatchObject({
      limit: 'w1,w2',
      extraVars: ["{a: ['$b']}", 'c=d'],
      user: 'ops',
      forks: 3,
    });
  });

  it.each([
    ['reset.yml', '--limit ""', 'no value for --limit'],
    ['reset.yml', '--limit -e a=b', 'no value for --limit'],
    ['reset.yml', '--limit w1 w2', 'word 3'],
    ['reset.yml', '--check=no', 'takes none'],
    ['cluster.yml', '--tags etcd', '--tags, which is not supported'],
    ['cluster.yml', '--prune', 'cluster.yml does not take'],
    ['disable-firewalld.yml', '--check', 'does not take'],
    ['backup.yml', '--limit cp1', 'does not take'],
    ['cluster.yml', '-e "password=hunter2', 'cannot be split'],
    ['cluster.yml', '-e password= hunter2', 'word 3'],
  ])('refuse %s %s', (action, extraArgs, reason) => {
    const problems = problemsOf(() => steps(playbook(action, extraArgs)));
    expect(problems).toMatchObject([{ code: 'invalid-extra-args', message: expect.stringContaining(reason) }]);
    expect(JSON.stringify(problems)).not.toContain('hunter2');
  });

  it('are read or refused, whatever they hold', () => {
    const words = fc.array(fc.oneof(fc.constantFrom('-e', '-l', '--limit', '--', '-', '-Cl', '-f', '='), fc.string()));
    fc.assert(
      fc.property(words, (given) => {
        const text = given.join(' ');
        if (problemsOf(() => parseArguments(text)).length === 0)
          expect(parseArguments(text).limit?.trim()).not.toBe('');
      }),
      { numRuns: 1000 },
    );
  });

  it('are split as sh splits them', () => {
    const inside = (...parts: string[]) =>
      fc.array(fc.constantFrom('a', ' ', '\\\\', '\\$', '\\`', '\\a', '\\\n', ...parts));
    const piece = fc.oneof(
      fc.constantFrom('a', ' ', '\\\\', '\\$', '\\"', "\\'", '\\ ', '\\\n'),
      inside('\\"', "'").map((parts) => `"${parts.join('')}"`),
      inside('"', '$a').map((parts) => `'${parts.join('')}'`),
    );
    const lines = fc.sample(fc.array(piece), 300).map((pieces) => `first ${pieces.join('')}`);
    const input = lines.map((line) => `printf '%s|' ${line}\necho '#'\n`).join('');
    const printed = execFileSync('sh', { input, encoding: 'utf8' }).split('|#\n');
    for (const [index, line] of lines.entries()) expect(wordsOf(line).join('|'), line).toBe(printed[index]);
  });

  it('reach a custom playbook word for word', () => {
    fc.assert(
      fc.property(fc.array(fc.string(), { minLength: 1 }), (words) => {
        const custom = { ...playbook('own.yml', words.map(quote).join(' ')), actionSource: 'configmap' };
        const command = wordsOf(steps({ ...custom, actionSourceRef: ref('own') })[0]!.script!);
        expect(command.slice(command.indexOf('/kubespray/own.yml') + 1)).toEqual(words);
      }),
    );
  });
});

describe('hooks', () => {
  it('only warn after a reset, unless they say otherwise', () => {
    const hooks = { preHook: [shell('a')], postHook: [shell('b'), { ...shell('c'), onFailure: 'Fail' as const }] };
    const policies = (action: string) => steps({ ...playbook(action), ...hooks }).map(({ onFailure }) => onFailure);
    expect(policies('reset.yml')).toEqual(['Fail', 'Fail', 'Warn', 'Fail']);
    expect(policies('cluster.yml')).toEqual(['Fail', 'Fail', 'Fail', 'Fail']);
  });

  it('are refused together, each by name', () => {
    const postHook = [
      { actionType: 'python', action: 'a' },
      { ...shell('../a'), actionSource: 'configmap', actionSourceRef: ref('own') },
    ];
    expect(problemsOf(() => steps({ ...playbook('clustr.yml'), postHook }))).toMatchObject([
      { step: 'action', code: 'unknown-playbook', next: 'Did you mean cluster.yml?' },
      { step: 'post-1', message: expect.stringContaining('python') },
      { step: 'post-2', code: 'invalid-operation' },
    ]);
  });

  it('need a real image only for a script', () => {
    const image = 'spray-job:<TAG>';
    expect(steps({ ...playbook('cluster.yml'), image })).toHaveLength(1);
    expect(problemsOf(() => steps({ ...shell('true'), image }))).toMatchObject([{ code: 'invalid-operation' }]);
  });
});

it("computes Kubean's digest", () => {
  const spec = { ...playbook(' cluster.yml\n', '-e a=b'), cluster: 'a', image: 'b:1', postHook: [shell('true\n')] };
  // printf kubeanaplaybookcluster.ymlb:1shelltrue | md5sum
  expect(kubeanDigest(spec)).toBe('ba824b301372f8b2cbe1e21e8d97f26c');
});

describe('passwords', () => {
  const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 1024 });
  const key = privateKey.export({ type: 'pkcs1', format: 'pem' }).toString();
  const sealed = (password: string) =>
    publicEncrypt({ key: publicKey, padding: constants.RSA_PKCS1_PADDING }, Buffer.from(password)).toString('base64');

  it('that Kubean sealed are opened, and then known as secrets', () => {
    fc.assert(
      fc.property(fc.string({ minLength: 1 }), (password) => {
        const opened = openPasswords(`a: b\nansible_password: "VAULT;${sealed(password)}"\n`, key);
        expect(parse(opened.replace('!unsafe ', ''))).toEqual({ a: 'b', ansible_password: password });
        expect(passwordsIn(opened)).toContain(password);
      }),
    );
  });

  it('that cannot be opened are refused by line', () => {
    expect(problemsOf(() => openPasswords(`a: b\nansible_ssh_pass: VAULT;${sealed('a')}\n`, 'no key'))).toMatchObject([
      { code: 'password-sealed', line: 2 },
    ]);
  });
});
