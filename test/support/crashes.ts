import { setTimeout as delay } from 'node:timers/promises';
import { expect } from 'vitest';
import { startHost, stopHost } from '../../src/lab/index.js';
import type { Rig } from './rig.js';

/** Steps that only look or wait, and so may run again. A second move of backups looks for any made since the first. */
const LOOKS = /\/(ready|move-backups)$|^batch-|^fetch-|^dns-ready$/;

/** Kills commands, runs them again, and counts how each kill went. */
export class Crashes {
  readonly counts: Record<string, { kills: number; inStep: number }> = {};

  constructor(private readonly rig: Rig) {}

  /** SIGKILL `afterMs` into a step, then the same command with an empty state folder, as from another machine. */
  async survive(operation: string, args: string[], step: RegExp, afterMs = 0) {
    const { rig } = this;
    const run = rig.start(args);
    await run.reaches(step);
    // How far into the step the kill lands, not a wait for anything.
    if (afterMs > 0) await Promise.race([delay(afterMs), run.child]);
    const finished = await run.kill();
    const count = (this.counts[operation] ??= { kills: 0, inStep: 0 });
    count.kills += 1;
    count.inStep += Number(!finished.some((id) => step.test(id)));

    const { started } = await rig.succeed(args, {
      KUBEWRIGHT_STATE_DIR: rig.path(`state-${operation}-${count.kills}`),
    });
    expect(started.filter((id) => finished.includes(id) && !LOOKS.test(id))).toEqual([]);
  }

  /** The host loses power `afterMs` into a step, and the run dies with it. Once it has booted, the command runs again. */
  async surviveOutage(operation: string, args: string[], host: string, step: RegExp, afterMs = 0) {
    const { rig } = this;
    const run = rig.start(args);
    await run.reaches(step);
    if (afterMs > 0) await Promise.race([delay(afterMs), run.child]);
    const [finished] = await Promise.all([run.kill(), stopHost(rig.lab.directory, host)]);
    const count = (this.counts[`power cut in ${operation}`] ??= { kills: 0, inStep: 0 });
    count.kills += 1;
    count.inStep += Number(!finished.some((id) => step.test(id)));
    await startHost(rig.lab.directory, host);
    await rig.succeed(args);
  }
}
