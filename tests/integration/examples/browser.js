// A page object for the wiki. Each user has a separate browser context.
import { execSync } from 'node:child_process';
import { chromium } from 'playwright-core';
import { TIMEOUT_MS } from './support.js';

export function launchBrowser() {
  const executablePath = execSync('command -v chromium', { encoding: 'utf8' }).trim();
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

export class Tab {
  /** Opens `url` as user `name` with a fake clock. `errors` collects uncaught exceptions. */
  static async open(browser, url, name, options) {
    const context = await browser.newContext({ locale: 'en-GB', timezoneId: 'UTC', ...options });
    context.setDefaultTimeout(TIMEOUT_MS);
    await context.clock.install();
    const tab = new Tab(await context.newPage());
    await tab.page.goto(`${url}?${new URLSearchParams({ as: name })}`);
    return tab;
  }

  errors = [];

  constructor(page) {
    this.page = page;
    this.editor = page.getByLabel('Page text');
    this.draft = page.getByRole('textbox', { name: 'Your unsaved text' });
    page.on('pageerror', (error) => this.errors.push(error));
  }

  clickButton(name) {
    return this.page.getByRole('button', { name, exact: true }).click();
  }

  waitForText(text) {
    return this.page.getByText(text).filter({ visible: true }).waitFor();
  }

  async editText(text, button = 'Edit') {
    await this.clickButton(button);
    await this.editor.fill(text);
  }

  async save() {
    await this.clickButton('Save');
    await this.editor.waitFor({ state: 'hidden' });
  }

  advanceClock(seconds) {
    return this.page.clock.fastForward(seconds * 1000);
  }

  /** Advances only the wall clock, as a suspend does. */
  async simulateSuspend(seconds) {
    const wallTime = await this.page.evaluate(() => Date.now());
    await this.page.clock.setSystemTime(wallTime + seconds * 1000);
  }

  /** Advances the clock by a third of the default TTL, and returns the resulting heartbeat. */
  async triggerHeartbeat() {
    const [request] =
      await Promise.all([this.page.waitForRequest('**/heartbeat'), this.advanceClock(50)]);
    await (await request.response())?.finished();
    return request;
  }
}
