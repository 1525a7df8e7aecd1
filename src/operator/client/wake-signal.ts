/** Wakes one waiting loop. A ring while nobody waits is kept for the next wait. */
export class WakeSignal {
  private rung = false;
  private wake?: () => void;

  readonly ring = (): void => {
    this.rung = true;
    this.wake?.();
  };

  /** Returns at a ring, after the time, or when the signal is aborted. */
  async wait(signal: AbortSignal, milliseconds = Infinity): Promise<void> {
    if (!this.rung && !signal.aborted) {
      const timer = Number.isFinite(milliseconds) ? setTimeout(this.ring, Math.max(0, milliseconds)) : undefined;
      signal.addEventListener('abort', this.ring);
      await new Promise<void>((resolve) => (this.wake = resolve));
      clearTimeout(timer);
      signal.removeEventListener('abort', this.ring);
    }
    this.rung = false;
  }
}

/** The interval between two tries or renewals, cut short by the signal. */
export function pause(milliseconds: number, signal: AbortSignal): Promise<void> {
  return new WakeSignal().wait(signal, milliseconds);
}
