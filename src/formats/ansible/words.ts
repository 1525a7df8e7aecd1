const PART = /(\s+)|(#.*)|'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|([^\s#'"\\]+)|(.)/gs;

/**
 * Splits a line as Python's shlex does, where "#" starts a comment even inside a word and `$'..'` means nothing.
 * Gives undefined if a quote is not closed.
 */
export function splitWords(line: string): string[] | undefined {
  if (!/[#'"\\]/.test(line)) return line.match(/\S+/g) ?? [];
  const words: string[] = [];
  let inWord = false;
  for (const [, space, comment, single, double, escaped, plain, stray] of line.matchAll(PART)) {
    if (stray !== undefined) return undefined;
    const part = single ?? double?.replace(/\\(["\\])/g, '$1') ?? escaped ?? plain ?? '';
    if (space === undefined && comment === undefined) words.push((inWord ? (words.pop() ?? '') : '') + part);
    inWord = space === undefined;
  }
  return words;
}
