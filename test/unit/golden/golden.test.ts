import { expect, it, vi } from 'vitest';
import { PLANNED, RENDERED } from './cases.js';
import { hostTexts, planText } from './render.js';

vi.useFakeTimers({ toFake: ['Date'], now: Date.UTC(2027, 0, 1) });

const golden = (name) => `../../golden/${name}`;

it.each(Object.entries({ ...RENDERED, ...PLANNED }))('the plan of %s is as it was', async (name, plan) => {
  const ids = plan().steps.map(({ id }) => id);
  expect(ids).toEqual([...new Set(ids)]);
  await expect(planText(plan())).toMatchFileSnapshot(golden(`plans/${name}.txt`));
});

it.each(Object.entries(RENDERED))('the scripts, records and host files of %s are as they were', async (name, plan) => {
  const { scripts, files } = await hostTexts(plan());
  await expect(scripts).toMatchFileSnapshot(golden(`scripts/${name}.sh`));
  await expect(files).toMatchFileSnapshot(golden(`files/${name}.txt`));
});
