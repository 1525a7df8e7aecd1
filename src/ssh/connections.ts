import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { Master } from './master.js';
import { SessionPool } from './sessions.js';
import { Shell } from './shell.js';
import type { Login, Target } from './target.js';

/** A jump host in the user's SSH configuration sees every handshake, and sshd drops some beyond ten at once. */
const HANDSHAKES_AT_ONCE = 9;
/** A socket's path holds about 100 bytes, and ssh adds a suffix of its own. */
const LONGEST_SOCKET_PARENT = 50;

/** The connections of one run. Hosts behind the same bastion share one connection to it. */
export class Connections {
  private readonly directory = mkdtempSync(
    join(tmpdir().length > LONGEST_SOCKET_PARENT ? '/tmp' : tmpdir(), 'kubewright-'),
  );
  private readonly shells = new Map<string, Shell>();
  private readonly bastions = new Map<string, Master>();
  private readonly handshakes = pLimit(HANDSHAKES_AT_ONCE);
  private sockets = 0;

  constructor(private readonly connectTimeoutMs: number) {}

  add(target: Target): void {
    if (this.shells.has(target.name)) return;
    const bastion = target.bastion && this.bastionFor(target.bastion);
    const options = { ...this.common(target.name, target), bastion };
    const pool = target.local ? undefined : new SessionPool((sessionless) => new Master({ ...options, sessionless }));
    this.shells.set(target.name, new Shell(target, pool));
  }

  shell(name: string): Shell {
    const shell = this.shells.get(name);
    if (!shell) throw new Error(`There is no connection to ${name}`);
    return shell;
  }

  close(): void {
    for (const shell of this.shells.values()) shell.close();
    for (const bastion of this.bastions.values()) bastion.close();
    rmSync(this.directory, { recursive: true, force: true });
  }

  private bastionFor(login: Login): Master {
    const key = JSON.stringify(login);
    const bastion =
      this.bastions.get(key) ?? new Master({ ...this.common(`bastion ${login.address}`, login), sessionless: true });
    this.bastions.set(key, bastion);
    return bastion;
  }

  private common(name: string, login: Login): ConstructorParameters<typeof Master>[0] {
    const { connectTimeoutMs, handshakes } = this;
    return { name, login, connectTimeoutMs, handshakes, newSocket: () => join(this.directory, String(this.sockets++)) };
  }
}
