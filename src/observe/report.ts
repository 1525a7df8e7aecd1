/** The probe's names and values. A name may come several times. */
export class Report {
  private readonly values = new Map<string, string[]>();

  constructor(output: string) {
    const parts = output.split('\0');
    for (let index = 0; index + 1 < parts.length; index += 2) {
      const [name = '', value = ''] = parts.slice(index, index + 2);
      this.values.set(name, [...this.all(name), value]);
    }
  }

  all(name: string): string[] {
    return this.values.get(name) ?? [];
  }

  raw(name: string): string | undefined {
    return this.all(name).at(-1);
  }

  text(name: string): string {
    return this.raw(name)?.trim() ?? '';
  }

  has(name: string): boolean {
    return this.values.has(name);
  }

  lines(name: string): string[] {
    return this.text(name)
      .split('\n')
      .filter((line) => line !== '');
  }

  matches(name: string, pattern: RegExp): string[][] {
    return [...this.text(name).matchAll(pattern)].map((match) => match.slice(1));
  }

  first(name: string, pattern: RegExp): string | undefined {
    return pattern.exec(this.text(name))?.[1];
  }

  /** The values of names such as `file:/etc/x`, by what follows the colon. */
  group<T>(kind: string, read: (value: string, key: string) => T): Record<string, T> {
    const keys = [...this.values.keys()]
      .filter((name) => name.startsWith(`${kind}:`))
      .map((name) => name.slice(kind.length + 1));
    return Object.fromEntries(keys.map((key) => [key, read(this.raw(`${kind}:${key}`) ?? '', key)]));
  }
}
