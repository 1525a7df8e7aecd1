import { isScalar, Lexer, LineCounter, parseAllDocuments, type Document, type ErrorCode, type Tags } from 'yaml';
import { Refusal, type Problem } from '../base/errors.js';
import { LIMITS } from './limits.js';
import { tooManyValues, type Source } from './source.js';

export interface ParsedYaml {
  document?: Document.Parsed;
  lineAt: (offset: number) => number;
}

const QUOTE = 'Put the value in single quotes.';
const INDENT = 'Check the indentation here and on the line before, and quote any value that holds ": ".';

// The library's own messages may quote the text, which may be a password.
const EXPLANATIONS: Partial<Record<ErrorCode, [cause: string, next: string]>> = {
  BAD_DQ_ESCAPE: ['a backslash in double quotes starts no known escape', QUOTE],
  BAD_INDENT: ['the indentation does not line up, or a bracket is not closed', INDENT],
  BAD_SCALAR_START: ['a value starts with a reserved character', QUOTE],
  BLOCK_AS_IMPLICIT_KEY: ['a second key follows on one line, or a line is indented too far', INDENT],
  MISSING_CHAR: ['a closing quote, bracket, comma, colon or dash is missing', 'Check this line and the one before.'],
  MULTILINE_IMPLICIT_KEY: ['a key has no ": " after it, or the next line is indented too far', INDENT],
  RESOURCE_EXHAUSTION: [`values are nested deeper than the limit of ${LIMITS.nesting}`, 'Flatten the data.'],
  TAB_AS_INDENT: ['tabs are used for indentation, and their width is unclear', 'Indent with spaces.'],
  TAG_RESOLVE_FAILED: ['a value starts with "!", which marks a tag', QUOTE],
};

function parse({ file, text }: Source, tags?: Tags): ParsedYaml & { problems: Problem[] } {
  const lineCounter = new LineCounter();
  const lineAt = (offset: number): number => lineCounter.linePos(offset).line;
  // The library's check for repeated keys is quadratic, so that is left to the caller.
  const options = { lineCounter, prettyErrors: false, uniqueKeys: false, merge: false };
  const all = parseAllDocuments(text, tags ? { ...options, schema: 'failsafe', customTags: tags } : options);
  const errors = all.flatMap((document) => document.errors);
  // Later errors mostly follow from the first.
  const problems: Problem[] = errors.slice(0, 1).map((error) => {
    const [cause, next] = EXPLANATIONS[error.code] ?? ['something unexpected stands here', INDENT];
    const code = error.code === 'RESOURCE_EXHAUSTION' ? 'input-too-large' : 'yaml-syntax';
    const line = lineAt(Math.min(error.pos[0], text.trimEnd().length));
    return { code, message: `The YAML cannot be read: ${cause}.`, file, line, next };
  });
  const [document, second] = all.filter(({ contents }) => contents && !(isScalar(contents) && !contents.source));
  if (second && problems.length === 0) {
    const message = 'The file holds more than one YAML document.';
    problems.push({ code: 'yaml-syntax', message, file, line: lineAt(second.range[0]), next: 'Remove the "---".' });
  }
  return { document, lineAt, problems };
}

function expandTabs(text: string, width: number): string {
  return text.replace(/^[ \t-]*\t/gm, (indent) =>
    indent.split('\t').reduce((done, part) => done + ' '.repeat(width - (done.length % width)) + part),
  );
}

/** Counts before parsing, since the parser takes minutes and gigabytes for millions of values. */
function checkCount({ file, text }: Source): void {
  if (text.length <= LIMITS.writtenValues * 2) return;
  let count = 0;
  for (const token of new Lexer().lex(text)) {
    if (/^[-,:?[{]$/.test(token) && ++count > LIMITS.writtenValues) throw tooManyValues({ file });
  }
}

/** Parses one document. Indentation by tabs is accepted when every usual tab width that parses means the same. */
export function parseYaml(source: Source, tags?: Tags): ParsedYaml {
  checkCount(source);
  const parsed = parse(source, tags);
  if (parsed.problems.length === 0) return parsed;
  if (!/^ *\t/m.test(source.text)) throw new Refusal(parsed.problems);
  const attempts = [2, 4, 6, 8].map((width) => parse({ ...source, text: expandTabs(source.text, width) }, tags));
  const readings = attempts.filter(({ problems }) => problems.length === 0);
  const meanings = new Set(readings.map(({ document }) => JSON.stringify(document?.contents ?? null)));
  if (readings[0] && meanings.size === 1) return readings[0];
  const { problems } = readings.length === 0 && attempts[0] ? attempts[0] : parsed;
  throw new Refusal(problems.map((problem) => ({ ...problem, evidence: ['The file has tabs in its indentation.'] })));
}
