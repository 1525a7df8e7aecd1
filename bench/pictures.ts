// Draws the README's pictures from a run log: pictures.js LOG SECONDS. The live view is shown as it was at SECONDS.
import { PassThrough } from 'node:stream';
import { packageFile } from '../dist/base/paths.js';
import { renderFrame, type Detail } from '../dist/cli/live-frame.js';
import { Output } from '../dist/cli/output.js';
import { markup } from '../dist/runs/markup.js';
import { renderPage } from '../dist/runs/page.js';
import { readRun, type Run } from '../dist/runs/read.js';
import { Timeline } from '../dist/runs/timeline.js';
import { launchChromium } from './chromium.js';

const COLOURS: Record<string, string> = { 2: '#8b96a5', 33: '#e5b53a', 36: '#4cc4d8' };
const TERMINAL = 'margin: 0; padding: 16px 20px; background: #14181e; color: #e3e8ef; font: 14px/1.5 monospace';

function frameAt(run: Run, seconds: number): string[] {
  const start = Date.parse(run.time);
  const now = start + seconds * 1000;
  const timeline = new Timeline();
  const details = new Map<string, Detail>();
  for (const event of run.events.filter(({ time }) => Date.parse(time) <= now)) {
    timeline.add(event);
    if (event.type === 'activity') details.set(event.id, event);
  }
  const terminal = new Output(Object.assign(new PassThrough(), { isTTY: true, columns: 100, rows: 24 }));
  return renderFrame({ timeline, details, start, now }, terminal);
}

function asTerminal(lines: string[]): string {
  const [plain = '', ...styled] = lines.join('\n').split('\x1b[');
  const spans = styled.map((part) => {
    const [, code = '', text = ''] = /^(\d+)m(.*)$/s.exec(part) ?? [];
    return markup`<span style="color: ${COLOURS[code] ?? 'inherit'}">${text}</span>`;
  });
  return markup`<pre style="${TERMINAL}; width: 100ch">${plain}${spans}</pre>`.text;
}

const [log = '', seconds] = process.argv.slice(2);
const run = await readRun(log);
const browser = await launchChromium();
try {
  const page = await browser.newPage({ viewport: { width: 1280, height: 600 } });
  await page.setContent(await renderPage(run));
  const timeline = await page.locator('main').boundingBox();
  const clip = { x: 0, y: 0, width: 1280, height: (timeline?.y ?? 0) + (timeline?.height ?? 0) + 16 };
  await page.screenshot({ path: packageFile('docs/run-page.png'), fullPage: true, clip });
  await page.setContent(asTerminal(frameAt(run, Number(seconds))));
  await page.locator('pre').screenshot({ path: packageFile('docs/live-view.png') });
} finally {
  await browser.close();
}
