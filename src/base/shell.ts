import { readFileSync } from 'node:fs';
import { quote } from 'shlex';
import { packageFile } from './paths.js';

export type Word = string | number;

/** Shell text in which every inserted value is quoted. A list becomes one word for each item. */
export function sh(parts: TemplateStringsArray, ...values: (Word | readonly Word[])[]): string {
  const words = (value: Word | readonly Word[]): string =>
    [value]
      .flat()
      .map((word) => quote(String(word)))
      .join(' ');
  return parts.reduce((text, part, index) => text + words(values[index - 1] ?? []) + part);
}

const assets = new Map<string, string>();

/** A script from assets/host. */
export function hostAsset(name: string): string {
  const text = assets.get(name) ?? readFileSync(packageFile(`assets/host/${name}`), 'utf8');
  assets.set(name, text);
  return text;
}

export function base64(text: string): string {
  return Buffer.from(text).toString('base64');
}

/** The last few lines that say something, cut to fit a screen. */
export function lastLines(text: string, count = 6): string[] {
  const lines = text
    .split(/[\r\n]+/)
    .map((line) => line.trim())
    .filter((line) => line !== '');
  return [...new Set(lines)]
    .slice(-count)
    .map((line) => (line.length > 300 ? `${line.slice(0, 120)} … ${line.slice(-170)}` : line));
}
