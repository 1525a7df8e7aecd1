import { splitEndpoint } from '../cluster/addresses.js';
import type { SshSpec } from '../cluster/schema.js';
import { revealSecret } from '../cluster/secrets.js';
import type { Host } from '../cluster/settings.js';

/** How to log in to one machine. */
export interface Login {
  address: string;
  user?: string;
  port?: number;
  keyFile?: string;
  configFile?: string;
  password?: string;
  options?: Record<string, string>;
}

export interface Target extends Login {
  name: string;
  local: boolean;
  sudoPassword?: string;
  bastion?: Login;
}

export interface Passwords {
  sshPassword?: string;
  sudoPassword?: string;
}

function bastionOf(ssh: SshSpec): Login | undefined {
  const { bastion, keyFile, configFile, user } = ssh;
  if (bastion === undefined) return undefined;
  if (typeof bastion !== 'string') {
    return { user, keyFile, configFile, ...bastion, password: revealSecret(bastion.password, 'ssh.bastion.password') };
  }
  const at = bastion.lastIndexOf('@');
  const place = bastion.slice(at + 1);
  const { host, port } = splitEndpoint(place) ?? { host: place };
  return { address: host, port, user: at < 0 ? user : bastion.slice(0, at), keyFile, configFile };
}

export function targetOf(host: Host, shared: SshSpec | undefined, passwords: Passwords): Target {
  const ssh = { ...shared, ...host.ssh };
  return {
    name: host.name,
    address: host.address,
    user: ssh.user,
    port: ssh.port,
    keyFile: ssh.keyFile,
    configFile: ssh.configFile,
    options: { ...shared?.options, ...host.ssh?.options },
    local: ssh.local ?? false,
    password: revealSecret(ssh.password, 'ssh.password') ?? passwords.sshPassword,
    sudoPassword: revealSecret(ssh.sudoPassword, 'ssh.sudoPassword') ?? passwords.sudoPassword,
    bastion: bastionOf(ssh),
  };
}
