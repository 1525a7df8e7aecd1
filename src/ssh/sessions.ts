import type { Master } from './master.js';

/** The place of one command on one connection. */
export interface Seat {
  master: Master;
  granted: () => void;
  leave: () => void;
  /** Notes that sshd refused the session, after `leave`. Gives false if another connection would fare no better. */
  refused: () => boolean;
}

interface Connection {
  master: Master;
  /** The sessions that are open or asked for. */
  taken: number;
  /** How many sshd has been seen to allow. */
  room: number;
  /** It has carried a session, if only its own. */
  proven: boolean;
}

/**
 * The connections to one host. sshd does not tell its MaxSessions, so there is one connection until it refuses a
 * session, and then as many as the commands need.
 */
export class SessionPool {
  private connections: Connection[] = [];

  constructor(private readonly connect: (sessionless: boolean) => Master) {}

  take(): Seat {
    const connection = this.connections.find(({ taken, room }) => taken < room) ?? this.add();
    connection.taken += 1;
    return {
      master: connection.master,
      granted: () => (connection.proven = true),
      leave: () => (connection.taken -= 1),
      refused: () => {
        connection.room = Math.min(connection.room, connection.taken);
        if (connection.room > 0) return true;
        // The first stays open, so that all later ones are sessionless.
        if (connection !== this.connections[0]) this.drop(connection);
        return connection.proven;
      },
    };
  }

  close(): void {
    for (const { master } of this.connections) master.close();
  }

  private add(): Connection {
    const isFirst = this.connections.length === 0;
    const connection = { master: this.connect(!isFirst), taken: 0, room: Infinity, proven: isFirst };
    this.connections.push(connection);
    return connection;
  }

  private drop(connection: Connection): void {
    connection.master.close();
    this.connections = this.connections.filter((other) => other !== connection);
  }
}
