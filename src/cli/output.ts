import { stripVTControlCharacters, styleText } from 'node:util';

export type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan';

export type Stream = NodeJS.WritableStream & { isTTY?: boolean; columns?: number; rows?: number };

/** Takes out whatever could steer a terminal. Text from hosts and files passes through here before it is shown. */
export function clean(text: string): string {
  return stripVTControlCharacters(text)
    .replace(/\r\n?/g, '\n')
    .replaceAll('\t', '  ')
    .replace(/(?!\n)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, '');
}

export function oneLine(text: string): string {
  return clean(text).replace(/\n\s*/g, ' ').trim();
}

/** Standard output or standard error. Once the reader has gone, what is written is dropped and the work goes on. */
export class Output {
  private gone = false;
  /** Why output was lost, unless the reader just left. */
  fault?: Error;

  constructor(readonly stream: Stream) {
    stream.on('error', (error: NodeJS.ErrnoException) => {
      if (!this.gone && error.code !== 'EPIPE' && error.code !== 'EIO') this.fault = error;
      this.gone = true;
    });
  }

  get isTerminal(): boolean {
    return !this.gone && this.stream.isTTY === true && process.env.TERM !== 'dumb';
  }

  get width(): number {
    return this.stream.columns || 80;
  }

  get height(): number {
    return this.stream.rows || 24;
  }

  readonly paint = (style: Style, text: string): string =>
    this.isTerminal && !process.env.NO_COLOR && text !== '' ? styleText(style, text, { validateStream: false }) : text;

  write(text: string): void {
    if (!this.gone) this.stream.write(text);
  }

  print(lines: string | string[]): void {
    const all = typeof lines === 'string' ? [lines] : lines;
    if (all.length > 0) this.write(`${all.join('\n')}\n`);
  }

  json(value: unknown): void {
    this.print(JSON.stringify(value));
  }
}

export const stdout = new Output(process.stdout);
export const stderr = new Output(process.stderr);
