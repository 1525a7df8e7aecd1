import { createContext, Script, type Context } from 'node:vm';
import { LIMITS } from '../../limits.js';
import { TemplateError } from './values.js';

/** Time up to this is not counted, so that thousands of hosts may each have a harmless expression. */
const FREE_MS = 5;

/** Bounds the time of all templates that may run a regular expression, which nothing else can interrupt. */
export class RegexTimer {
  private left: number = LIMITS.regexMs;
  private running = false;
  private sandbox?: { script: Script; context: Context };

  run(template: string, work: () => unknown): unknown {
    if (this.running || !/regex_replace|match|search|\b(select|reject|map)\b/.test(template)) return work();
    const { script, context } = (this.sandbox ??= { script: new Script('work()'), context: createContext() });
    const start = performance.now();
    this.running = true;
    try {
      return script.runInContext(Object.assign(context, { work }), { timeout: Math.max(1, Math.ceil(this.left)) });
    } catch (cause) {
      // The error of a time-out belongs to the other context, and so is no instance of our Error.
      if ((cause as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw cause;
      const fault = `has a regular expression that runs past the limit of ${LIMITS.regexMs / 1000} seconds`;
      throw new TemplateError('input-too-large', fault, { cause });
    } finally {
      this.running = false;
      this.left -= Math.max(0, performance.now() - start - FREE_MS);
    }
  }
}
