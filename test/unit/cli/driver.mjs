// Runs the built command line's change flow on a scripted operation: driver.mjs SCENARIO FLAGS_AS_JSON
import { once } from 'node:events';
import { conduct } from '../../../dist/cli/conduct.js';
import { reportError } from '../../../dist/cli/exit.js';

const scenario = process.argv[2];
const flags = JSON.parse(process.argv[3]);
const steps = ['w1', 'w2'].map((host) => ({
  id: `${host}/join`,
  host,
  title: 'Join',
  reason: 'New.',
  phase: 'join',
  after: [],
}));

async function operation({ confirm, onEvent, signal }) {
  const emit = (event) => onEvent({ time: new Date().toISOString(), ...event });
  const step = (host, state, error) => emit({ type: 'step', id: `${host}/join`, host, state, error });
  const result = { ok: false, interrupted: false, error: null, done: 1, total: 2, warnings: [] };
  emit({ type: 'notice', text: 'An early notice.' });
  if (scenario === 'empty') return { ...result, ok: true, done: 0, total: 0 };

  await confirm({ steps, problems: [], warnings: [], losses: [], install: scenario === 'install' ? 'new' : undefined });
  emit({ type: 'plan', steps });
  step('w1', 'started');
  emit({ type: 'log', id: 'w1/join', host: 'w1', text: 'Only for the log.' });
  if (['graceful', 'wait'].includes(scenario)) {
    emit({ type: 'notice', text: 'Waiting.' });
    await Promise.race([
      once(process.stdin.resume(), 'end'),
      ...(scenario === 'graceful' ? [once(signal, 'abort')] : []),
    ]);
    process.stdin.destroy();
  }
  step('w1', 'done');
  if (signal.aborted) return { ...result, interrupted: true };
  step('w2', 'started');
  if (scenario === 'crash') throw new TypeError('a bug');
  if (scenario === 'fail') {
    const error = {
      code: 'kubelet-unhealthy',
      message: 'Swap is on.',
      host: 'w2',
      step: 'w2/join',
      next: 'Turn it off.',
    };
    step('w2', 'failed', error);
    return { ...result, error };
  }
  step('w2', 'done');
  return { ...result, ok: true, done: 2 };
}

try {
  process.exitCode = await conduct({ name: 'prod', intent: { action: 'apply' }, flags }, operation);
} catch (error) {
  reportError(error, flags.output === 'json' ? 'result' : 'text');
}
