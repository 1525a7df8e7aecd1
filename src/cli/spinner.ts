import { truncate } from './format.js';
import type { Output } from './output.js';

export const FRAME_MS = 100;
const FRAMES = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const CLEAR_LINE = '\r\x1b[2K';

export function spinnerAt(now: number): string {
  return FRAMES.charAt(Math.floor(now / FRAME_MS) % FRAMES.length);
}

/** One line that shows on a terminal while there is nothing else to show. Stop it before anything is printed. */
export class Spinner {
  private timer?: NodeJS.Timeout;
  private drawn = false;

  constructor(private readonly output: Output) {}

  start(text: string): void {
    this.stop();
    if (this.output.isTerminal) this.timer = setInterval(() => this.draw(text), FRAME_MS).unref();
  }

  stop(): void {
    clearInterval(this.timer);
    if (this.drawn) this.output.write(CLEAR_LINE);
    this.drawn = false;
  }

  private draw(text: string): void {
    const { paint, width } = this.output;
    this.output.write(`${CLEAR_LINE}${paint('cyan', spinnerAt(Date.now()))} ${truncate(text, width - 3)}`);
    this.drawn = true;
  }
}
