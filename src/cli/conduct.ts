import { problemOf, Refusal, type Problem } from '../base/errors.js';
import type { ChangeOptions, Intent, Preview } from '../operations/types.js';
import type { RunResult } from '../runner/events.js';
import { EXIT, INTERRUPTED } from './exit.js';
import { outliveTerminal } from './hang-up.js';
import { howToUse } from './hints.js';
import { interruptible } from './interrupt.js';
import type { ChangeFlags } from './options.js';
import { oneLine, stderr, stdout } from './output.js';
import { connectOptionsFrom } from './passwords.js';
import { questionFor, renderPlan } from './plan-view.js';
import { askYesNo, canAsk } from './prompts.js';
import { Reporter } from './reporter.js';

export type Operation = (options: ChangeOptions) => Promise<RunResult & { warnings: Problem[] }>;

interface Request {
  name: string;
  intent: Intent;
  flags: ChangeFlags;
  /** For a command that is more than its intent: its name in the run log, and its own question. */
  action?: string;
  question?: (preview: Preview) => string;
}

/** Shows the plan and asks. Throws unless the answer is yes. */
async function approve(request: Request, preview: Preview, signal: AbortSignal): Promise<void> {
  const { name, intent, flags } = request;
  const asking = !flags.yes && canAsk();
  // Whoever is asked must see the plan, also when standard output goes elsewhere.
  const output = asking ? stderr : stdout;
  if (asking || flags.output !== 'json') output.print([...renderPlan(name, preview, output), '']);
  if (flags.yes) return;

  const question = oneLine(request.question?.(preview) ?? questionFor(name, intent, preview.steps));
  if (!asking) {
    throw new Refusal([
      {
        code: 'confirmation-needed',
        message: 'There is no terminal to ask on, so nothing was changed.',
        evidence: [question],
        next: 'Add --yes to go ahead without being asked.',
      },
    ]);
  }
  if (!(await askYesNo(question, signal))) throw new Refusal([{ code: 'declined', message: 'Nothing was changed.' }]);
}

/** Takes a person or a script through a change: the plan, the question, the run and its end. Gives the exit status. */
export async function conduct(request: Request, operation: Operation): Promise<number> {
  const { name, intent, flags } = request;
  const json = flags.output === 'json';
  const connection = await connectOptionsFrom(flags);
  const reporter = new Reporter({ cluster: name, intent: request.action ? { action: request.action } : intent }, json);

  const seen = { isNew: false, hadSteps: false };
  const run = (signal: AbortSignal): ReturnType<Operation> =>
    operation({
      ...connection,
      signal,
      onEvent: reporter.onEvent,
      confirm: async (preview) => {
        signal.throwIfAborted();
        reporter.quiet();
        seen.hadSteps = true;
        seen.isNew ||= preview.install !== undefined;
        await approve(request, preview, signal);
        outliveTerminal(() => reporter.notice('The terminal was closed; the run goes on.'));
        reporter.busy('Locking the hosts and looking again');
        return true;
      },
    });

  try {
    reporter.busy('Examining the hosts');
    const { warnings, ...result } = await interruptible(run, {
      onFirst: () => reporter.notice('Interrupted: nothing new starts. Press Ctrl-C again to exit at once.'),
      onSecond: () => reporter.finish(reporter.cutShort(INTERRUPTED)),
    });
    reporter.finish(result, warnings);
    if (!result.ok) return result.interrupted ? EXIT.interrupted : EXIT.failed;
    if (json) return EXIT.done;
    if (result.total === 0 && seen.hadSteps)
      stdout.print(['A second look shows that those steps are no longer needed.']);
    if (result.total === 0) stdout.print(renderPlan(name, { steps: [], problems: [], losses: [], warnings }, stdout));
    else if (intent.action === 'apply' && seen.isNew) stdout.print(['', ...howToUse(name, flags)]);
    return EXIT.done;
  } catch (error) {
    if (!reporter.begun) throw error;
    const result = reporter.cutShort(problemOf(error));
    reporter.finish(result);
    return result.interrupted ? EXIT.interrupted : EXIT.failed;
  } finally {
    reporter.close();
  }
}
