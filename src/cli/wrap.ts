export const WIDTH = 100;

function fill(words: string[], room: number): string[] {
  const lines: string[] = [];
  for (const word of words) {
    const last = lines.at(-1);
    if (last !== undefined && last.length + word.length < room) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(word);
  }
  return lines;
}

/** A command in backticks must stay fit for copying, so it breaks only where a shell can go on. */
function piecesOf(word: string, room: number): string[] {
  if (word.length <= room) return [word];
  if (!word.includes('`')) return word.match(new RegExp(`.{1,${room}}`, 'gu')) ?? [];
  const lines = fill(word.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [], room - 2);
  return lines.map((line, index) => (index < lines.length - 1 ? `${line} \\`.padEnd(room) : line));
}

export function wrap(text: string, firstIndent: string, indent: string): string[] {
  const room = WIDTH - indent.length;
  const words = (text.match(/(?:`[^`]*`|\S)+/g) ?? ['']).flatMap((word) => piecesOf(word, room));
  return fill(words, room).map((line, index) => ((index === 0 ? firstIndent : indent) + line).trimEnd());
}
