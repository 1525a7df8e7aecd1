/** What a person needs to act on a failure. The codes are listed in docs/errors.md. */
export interface Problem {
  code: string;
  /** The root cause, in one sentence. */
  message: string;
  file?: string;
  line?: number;
  host?: string;
  step?: string;
  evidence?: string[];
  next?: string;
}

export interface FailureOptions {
  /** Known to pass by itself, so worth another try. */
  transient?: boolean;
  cause?: unknown;
}

/** Work went wrong. */
export class Failure extends Error {
  readonly transient: boolean;

  constructor(
    readonly problem: Problem,
    options: FailureOptions = {},
  ) {
    super(problem.message, { cause: options.cause });
    this.name = 'Failure';
    this.transient = options.transient ?? false;
  }
}

/** Nothing was changed, for these reasons. */
export class Refusal extends Error {
  constructor(readonly problems: Problem[]) {
    super(problems.map((problem) => problem.message).join('\n'));
    this.name = 'Refusal';
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function problemOf(error: unknown): Problem {
  if (error instanceof Failure) return error.problem;
  if (error instanceof Refusal && error.problems[0]) return error.problems[0];
  return {
    code: 'internal-error',
    message: messageOf(error),
    evidence:
      error instanceof Error
        ? (error.stack ?? '')
            .split('\n')
            .slice(1, 5)
            .map((line) => line.trim())
        : [],
    next: 'This is a fault in Kubewright; please report it with the log.',
  };
}

export function hasCode(error: unknown, code: string): boolean {
  if (error instanceof Failure) return error.problem.code === code;
  return error instanceof Error && 'code' in error && error.code === code;
}

/** For work whose failure is itself an answer. Faults of the program still throw. */
export async function attempt<T>(work: Promise<T>): Promise<T | Failure> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof Failure) return error;
    throw error;
  }
}
