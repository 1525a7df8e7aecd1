import { readFileSync } from 'node:fs';
import { packageFile } from '../../base/paths.js';
import { sh } from '../../base/shell.js';
import type { Vars } from '../../formats/ansible/inventory.js';
import { refusal } from '../../formats/source.js';
import type { Tree } from '../../formats/tree.js';
import type { HostScript } from '../../operations/host-script.js';
import type { PREPARATIONS } from '../job/frozen.js';
import { flagIn } from './inputs.js';

type Preparation = (typeof PREPARATIONS)[number];

function textOf(name: string, tree: Tree, pattern: RegExp): string {
  if (tree.kind === 'scalar' && pattern.test(tree.text) && !/\{[{%]/.test(tree.text)) return tree.text;
  const message = `${name} must be plain text on one line, without Jinja.`;
  throw refusal({ code: 'invalid-value', message, ...tree.at, next: 'Write the value out.' });
}

function repositoryCommand(variables: Vars): string | undefined {
  if (flagIn(variables, 'undo')) return 'restore_repositories';
  const list = variables.get('repo_list');
  if (list && list.kind !== 'list') {
    const next = `Write it like -e "{repo_list: ['http://files.example.test/os']}".`;
    throw refusal({ code: 'invalid-value', message: 'repo_list must be a list.', ...list.at, next });
  }
  const entries = (list?.items ?? []).map((item) => textOf('Each entry of repo_list', item, /^.+$/));
  const name = variables.get('repo_name');
  if (entries.length === 0) return undefined;
  const check = flagIn(variables, 'repo_gpgcheck') === false ? 0 : 1;
  return sh`enable_repositories ${name ? textOf('repo_name', name, /^\w[\w.-]*$/) : 'extension'} ${check} ${entries}`;
}

/** Undefined where Kubean's playbook would do nothing with these variables. */
export function preparationOf(name: Preparation, variables: Vars): HostScript | undefined {
  const task = (title: string, command: string | undefined): HostScript | undefined =>
    command === undefined
      ? undefined
      : { name, title, script: `${readFileSync(packageFile('assets/operator/prepare.sh'), 'utf8')}${command}\n` };
  switch (name) {
    case 'disable-firewalld':
      return task('Turn the firewall off', 'disable_firewalls');
    case 'enable-repo':
      return task('Set the package repositories', repositoryCommand(variables));
    case 'remove-pkgs': {
      const offline = flagIn(variables, 'rhel_enable_repos') === false;
      return task('Remove clashing packages', offline ? 'remove_clashing_packages' : undefined);
    }
  }
}
