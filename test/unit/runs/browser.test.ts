import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { execa } from 'execa';
import type { Browser, Locator, Page } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { packageFile } from '../../../src/base/paths.js';
import { findChromium, launchChromium } from '../../../bench/chromium.js';

const LOG = fileURLToPath(new URL('format-1.jsonl', import.meta.url));

describe.skipIf(!findChromium() && process.env.CI !== 'true')('the page of a run, in Chromium', () => {
  let folder: string;
  let browser: Browser;
  let page: Page;
  const requests: string[] = [];
  const complaints: string[] = [];

  const bar = (host: string, title: string): Locator =>
    page.locator('.host', { has: page.getByText(host, { exact: true }) }).locator('.bar', { hasText: title });
  const boxOf = async (locator: Locator) => (await locator.boundingBox())!;
  const colourOf = (locator: Locator) => locator.evaluate((element) => getComputedStyle(element).backgroundColor);
  const rowsOf = (heading: string) => page.locator(`h2:text-is("${heading}") + table a`).allInnerTexts();

  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), 'kubewright-page-'));
    const file = join(folder, 'run.html');
    await execa('node', [packageFile('dist/bin/kubewright.js'), 'runs', 'show', LOG, '--html', file]);
    browser = await launchChromium();
    page = await browser.newPage({ viewport: { width: 1200, height: 800 } });
    page.on('request', (request) => requests.push(request.url()));
    page.on('console', (message) => complaints.push(message.text()));
    await page.goto(pathToFileURL(file).href);
  }, 60_000);

  afterAll(async () => {
    await browser?.close();
    rmSync(folder, { recursive: true });
  }, 60_000);

  test('loads nothing but itself, and leads with the cause of the failure', async () => {
    expect(requests).toEqual([page.url()]);
    expect(complaints).toEqual([]);
    expect(await page.locator('.error').innerText()).toContain('Swap is on');
  });

  test('draws each step in the row of its host, to scale, and none over another', async () => {
    const lane = await boxOf(page.locator('.axis .lane'));
    const init = await boxOf(bar('cp1', 'Create the cluster'));
    // It ran from 2.305 s to 4.802 s of 6.906 s.
    expect((init.x - lane.x) / lane.width).toBeCloseTo(2.305 / 6.906, 2);
    expect(init.width / lane.width).toBeCloseTo(2.497 / 6.906, 2);
    const boxes = await Promise.all((await page.locator('.bar').all()).map(boxOf));
    expect(boxes).toHaveLength(12);
    for (const box of boxes) {
      const covering = boxes.filter(
        ({ x, y, width }) => y === box.y && x < box.x + box.width - 1 && box.x < x + width - 1,
      );
      expect(covering).toEqual([box]);
    }
  });

  test('tells the critical path, retries and failures from the rest', async () => {
    const failed = bar('w2', 'Join the cluster');
    const kinds = [
      bar('w1', 'Join the cluster'),
      bar('cp1', 'Create the cluster'),
      failed,
      failed.locator('i').first(),
    ];
    expect(new Set(await Promise.all(kinds.map(colourOf))).size).toBe(4);
    expect(await failed.locator('i:visible').count()).toBe(2);
    expect(await rowsOf('Critical path')).toEqual(['cp1/bin', 'cp1/containerd', 'cp1/init', 'w2/join']);
    expect(await rowsOf('Failures and retries')).toEqual(['w2/join']);
    expect(await rowsOf('Not run')).toEqual(['cluster/dns']);
  });

  test("shows a step's log on a click, and leads on to the steps before it", async () => {
    const panel = page.locator('.panel:visible');
    expect(await panel.count()).toBe(0);
    await bar('w2', 'Join the cluster').click();
    expect(await panel.innerText()).toMatch(/request timed out[^]*running with swap on is not supported/);
    await panel.getByRole('link', { name: 'cp1/init' }).click();
    expect(await panel.innerText()).toContain('[init] the control plane is healthy');
    await panel.getByRole('link', { name: 'Close' }).click();
    expect(await panel.count()).toBe(0);
  });

  test('fits a narrow window', async () => {
    await page.setViewportSize({ width: 480, height: 800 });
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(480);
  });
});
