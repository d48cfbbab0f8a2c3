// Tests the server's status page. ../scripts/status_page_test.sh starts the server.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { after, before, test } from 'node:test';
import { launchBrowser } from './browser.js';
import { TIMEOUT_MS } from './support.js';

const sendCommands = (...lines) =>
  execFileSync('redis-cli', ['-p', process.env.PORT], { input: lines.join('\n') });
const browserErrors = [];
let browser;
let page;

const waitForText = (text) => page.getByText(text).filter({ visible: true }).waitFor();
const getRowCells = (text) =>
  page.getByRole('row').filter({ hasText: text }).getByRole('cell').allInnerTexts();

before(async () => {
  browser = await launchBrowser();
  page = await browser.newPage();
  page.setDefaultTimeout(TIMEOUT_MS);
  // Content security policy violations and missing files are reported in the console.
  page.on('console', (message) => browserErrors.push(message.text()));
  page.on('pageerror', (error) => browserErrors.push(error));
  await page.goto(process.env.PAGE_URL);
});
after(() => browser.close());

test('the header shows the startup reason', () => waitForText('started from a new store'));

test('a lease appears with its label and remaining TTL, without a reload', async () => {
  await waitForText('Active');
  await waitForText('No lease is held.');
  sendCommands('LOCK doc:42 tab-1 EX 7000 LABEL "Zoë Chen"');
  await waitForText('doc:42');
  const [key, label, owner, , , remainingTtl] = await getRowCells('doc:42');
  assert.deepEqual([key, label, owner], ['doc:42', 'Zoë Chen', 'tab-1']);
  assert.match(remainingTtl, /^1h 5\dm$/);
  await page.locator('#held', { hasText: /^1$/ }).waitFor();
});

test('markup and binary data in a key or a label are rendered as text', async () => {
  sendCommands('LOCK "<b>bold</b>\\x00\\xff" tab-2 EX 600 LABEL "<img src=x>\\xe2\\x80\\xae"');
  await waitForText('<b>bold</b>');
  const [key, label] = await getRowCells('bold');
  assert.deepEqual([key, label], ['<b>bold</b>\\x00\\xff', '<img src=x>\\xe2\\x80\\xae']);
  assert.equal(await page.locator('tbody b, tbody img').count(), 0);
});

test('a burst of grants appears in the chart, and a search filters the table', async () => {
  sendCommands(...Array.from({ length: 150 }, (_, i) => `LOCK job:${i} worker EX 600`));
  await page.waitForFunction((curve) =>
    new Set(Array.from(curve.querySelector('.curve.good')?.points ?? [], ({ y }) => y)).size > 1,
  await page.locator('#grants-chart').elementHandle());
  await waitForText('the oldest 100 of 152');

  await page.getByRole('searchbox').fill('zoë c');
  await page.getByText('job:0').waitFor({ state: 'detached' });
  assert.deepEqual(await page.locator('tbody code').allInnerTexts(), ['doc:42']);
  await page.getByRole('searchbox').fill('100% & more');
  await waitForText('No lease matches.');
});

test('the preceding tests caused no browser errors', () => assert.deepEqual(browserErrors, []));

test('the page reports an unreachable server', async () => {
  process.kill(Number(process.env.SERVER_PID));
  await waitForText('No contact');
});
