import { splitWords } from '../ansible/words.js';
import { expandPath } from '../paths.js';
import type { Restriction, Rule } from './dialect.js';
import type { Values } from './values.js';

const ARGUMENTS = ['ansible_ssh_args', 'ansible_ssh_common_args', 'ansible_ssh_extra_args'];
const KEY_FILE = ['ansible_ssh_private_key_file', 'ansible_private_key_file'];
const OPTION_OF_FLAG: Record<string, string> = { J: 'ProxyJump', i: 'IdentityFile', l: 'User', p: 'Port', F: 'F' };
/** Kubewright does its own multiplexing, and needs a quiet connection without a terminal. */
const OURS = /^(Control(Master|Path|Persist)|RequestTTY|LogLevel)$/i;

/** ssh's command-line arguments in the terms of ssh_config. */
function sshArguments(values: Values): Record<string, unknown> | undefined {
  const options = new Map<string, string>();
  for (const name of ARGUMENTS) {
    const words = splitWords(values.text(name) ?? '')?.reverse();
    if (!words) throw values.invalid(name, 'a command line with its quotes closed');
    for (let word = words.pop(); word !== undefined; word = words.pop()) {
      const [, flag, attached] = /^-([oJilpF])(.*)$/s.exec(word) ?? [];
      if (flag === undefined) {
        values.adapt(name, 'Only its -o, -J, -F, -i, -l and -p arguments are used.');
        continue;
      }
      const argument = attached || (words.pop() ?? '');
      const [, key = OPTION_OF_FLAG[flag] ?? '', value = argument] =
        (flag === 'o' ? /^\s*(\w+)[=\s]+(.*)$/s.exec(argument) : null) ?? [];
      if (key === '' || value === '') throw values.invalid(name, `ssh arguments, but its -${flag} is incomplete`);
      if (!OURS.test(key) && !options.has(key)) options.set(key, value);
    }
  }
  if (options.size === 0) return undefined;
  const { F: configFile, ...rest } = Object.fromEntries(options);
  // As a bastion, one jump host is connected to once for all hosts.
  const bastion = /^[\w.@:-]+$/.test(rest.ProxyJump ?? '') && rest.ProxyJump !== 'none' ? rest.ProxyJump : undefined;
  if (bastion) delete rest.ProxyJump;
  return {
    configFile: configFile && expandPath(configFile, '.'),
    bastion,
    options: Object.keys(rest).length > 0 ? rest : undefined,
  };
}

/** What a bastion has in common with any host. Where two names are set, Ansible lets the first here win. */
export const LOGIN_RULES: Rule[] = [
  { from: ['ansible_ssh_user', 'ansible_user'], to: 'ssh.user' },
  { from: ['ansible_ssh_port', 'ansible_port'], to: 'ssh.port' },
  {
    from: KEY_FILE,
    to: 'ssh.keyFile',
    note: 'A relative path starts at the working directory, as in Ansible',
    read: (values) => {
      const path = values.text(...KEY_FILE);
      return path && expandPath(path, '.');
    },
  },
  { from: ['ansible_ssh_password', 'ansible_ssh_pass', 'ansible_password'], to: 'ssh.password' },
];

export const ADDRESS_RULE: Rule = {
  from: ['ansible_ssh_host', 'ansible_host'],
  to: 'address',
  note: "The default is the host's name in the inventory",
  read: (values) => values.first('ansible_ssh_host', 'ansible_host') ?? values.host.name,
};

export const CONNECTION_RULES: Rule[] = [
  ADDRESS_RULE,
  ...LOGIN_RULES,
  {
    from: ['ansible_sudo_password', 'ansible_sudo_pass', 'ansible_become_pass', 'ansible_become_password'],
    to: 'ssh.sudoPassword',
  },
  {
    from: ['ansible_connection'],
    to: 'ssh.local',
    note: 'When `local`',
    read: (values) => /(^|\.)local$/.test(values.choice('ansible_connection') ?? '') || undefined,
  },
  { from: ARGUMENTS, to: 'ssh', note: 'Become `ssh.options`, `ssh.bastion` and `ssh.configFile`', read: sshArguments },
];

export const CONNECTION_RESTRICTIONS: Restriction[] = [
  {
    name: 'ansible_connection',
    allowed: ['ssh', 'local', 'smart', 'paramiko', 'paramiko_ssh', 'ansible.builtin.ssh', 'ansible.builtin.local'],
    why: 'hosts are reached by SSH',
  },
  { name: 'ansible_become_method', allowed: ['sudo', 'ansible.builtin.sudo'], why: 'Kubewright becomes root by sudo' },
  { name: 'ansible_become_user', allowed: ['root'], why: 'Kubewright works as root' },
];

export const CONNECTION_SHIPPED = { ansible_become: true, ansible_sudo: true };

export const CONNECTION_REASONS: [RegExp, string][] = [
  [/^ansible_(become|sudo)$/, 'Kubewright always uses sudo, unless it logs in as root.'],
  [/python/, 'Hosts need no Python.'],
  [/^ansible_/, 'It tunes Ansible, which is not used.'],
];
