/** Undefined for text that is not JSON. The parser's message is left out, because it quotes the text, which may be secret. */
export function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}
