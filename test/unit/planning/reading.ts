// Questions about a plan.

export const ids = ({ steps }) => steps.map(({ id }) => id);
export const codes = ({ problems }) => problems.map(({ code }) => code);
export const warningCodes = ({ warnings }) => warnings.map(({ code }) => code);
export const changedHosts = ({ steps }) => [...new Set(steps.flatMap(({ host }) => host ?? []))].sort();
export const restarting = ({ steps }) => steps.filter(({ restarts }) => restarts?.length).map(({ id }) => id);

export function stepOf(plan, id) {
  const step = plan.steps.find((each) => each.id === id);
  if (!step) throw new Error(`No step ${id} among: ${[...ids(plan), ...codes(plan)].join(' ')}`);
  return step;
}

/** The steps that are certain to be done when this one starts. */
export function before(plan, id) {
  const steps = new Map(plan.steps.map((step) => [step.id, step]));
  const found = new Set(stepOf(plan, id).after);
  for (const earlier of found) for (const other of steps.get(earlier).after) found.add(other);
  return found;
}

/** Whether each step waits for the one listed before it. */
export const inOrder = (plan, list) => list.slice(1).every((id, index) => before(plan, id).has(list[index]));
