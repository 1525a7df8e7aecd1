import fc from 'fast-check';
import { expect, it } from 'vitest';
import { SessionPool } from '../../../src/ssh/sessions.js';

/** A pool in front of an sshd that counts the sessions on each connection. */
function site(maxSessions) {
  const masters = [];
  const pool = new SessionPool((sessionless) => {
    const master = { open: sessionless ? 0 : 1, closed: false, close: () => (master.closed = true) };
    masters.push(master);
    return master;
  });
  const start = () => {
    const seat = pool.take();
    expect(seat.master.closed).toBe(false);
    if (seat.master.open >= maxSessions) {
      seat.leave();
      return seat.refused() ? start() : undefined;
    }
    seat.master.open += 1;
    seat.granted();
    return (lingers) => {
      if (!lingers) seat.master.open -= 1;
      seat.leave();
    };
  };
  return { masters, pool, start };
}

it('finds a session for every command, also when ended ones linger on the host', () => {
  const events = fc.array(fc.option(fc.tuple(fc.nat(), fc.boolean()), { freq: 2 }), { maxLength: 60 });
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 10 }), events, (maxSessions, list) => {
      const { masters, pool, start } = site(maxSessions);
      const running = [];
      for (const event of list) {
        if (event) running.splice(event[0] % (running.length || 1), 1)[0]?.(event[1]);
        else expect(running[running.push(start()) - 1]).toBeDefined();
      }
      pool.close();
      expect(masters.filter(({ closed }) => !closed)).toEqual([]);
    }),
    { seed: 1 },
  );
});

it('opens one connection while sshd refuses nothing', () => {
  const { masters, start } = site(10);
  for (let count = 0; count < 9; count += 1) start();
  expect(masters).toHaveLength(1);
});

it('gives up when a new connection gets no session either', () => {
  expect(site(0).start()).toBeUndefined();
});
