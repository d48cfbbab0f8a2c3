import assert from 'node:assert/strict';
import { after, afterEach, test } from 'node:test';
import { Tab, launchBrowser } from './browser.js';
import { Holdfast, startDeployment, waitUntil } from './support.js';

const [{ holdfast, firstWiki, secondWiki, startWiki }, browser] =
  await Promise.all([startDeployment(), launchBrowser()]);
after(() => browser.close());

const tabs = [];
afterEach(async () => {
  const errors = tabs.splice(0).flatMap((tab) => tab.errors);
  await Promise.all(browser.contexts().map((context) => context.close()));
  assert.deepEqual(errors, []);
});

async function openTab(wiki, path, name) {
  const tab = await Tab.open(browser, wiki.url + path, name);
  tabs.push(tab);
  return tab;
}

async function startEditingAsAlice(pattern, text, wiki = firstWiki) {
  const page = await firstWiki.createPage(pattern);
  const alice = await openTab(wiki, page.path, 'Alice');
  await alice.editText(text);
  return { ...page, alice };
}

const waitForRelease = (key) => waitUntil(async () => !(await holdfast.getHolder(key)));
const getSavedText = async (path) => (await secondWiki.getStatus(path)).page.body;
const wasRenewed = (holder) => holder.age_ms + holder.ttl_ms > holder.lease_ms + 2;

for (const [pattern, ttlMs] of [['heartbeat', 150_000], ['fixed', 1_800_000]]) {
  test(`${pattern}: other users see the editor's name and are blocked until a save`, async () => {
    const startTime = Date.now();
    const { path, key, alice } = await startEditingAsAlice(pattern, 'By Alice');
    assert.equal((await holdfast.getHolder(key)).lease_ms, ttlMs);

    const bob = await openTab(secondWiki, path, 'Bob');
    await bob.waitForText('Alice is editing this page until');
    const notice = await bob.page.getByRole('status').textContent();
    const times = [];
    for (let timestamp = startTime - 60_000; timestamp < Date.now() + 60_000; timestamp += 1000) {
      times.push(new Date(timestamp + ttlMs).toISOString().slice(11, 16));
    }
    assert.ok(times.some((time) => notice.endsWith(`until ${time}.`)), notice);
    await bob.clickButton('Delete');
    await bob.waitForText('A locked page cannot be deleted.');

    await bob.page.goto(secondWiki.url);
    const row = bob.page.locator(`li:has([href="${path}"])`);
    assert.match(await row.textContent(), /Locked/);
    assert.doesNotMatch(await bob.page.locator('li').first().textContent(), /Locked/);

    await alice.save();
    await waitForRelease(key);
    await row.getByRole('link').click();
    await bob.waitForText('By Alice');
    await bob.clickButton('Delete');
    await bob.page.waitForURL(`${secondWiki.url}/`);
    assert.equal(await row.count(), 0);
  });

  test(`${pattern}: a takeover shows the new editor's name and preserves the draft`, async () => {
    const { path, alice } = await startEditingAsAlice(pattern, 'By Alice');
    const bob = await openTab(secondWiki, path, 'Bob');
    await bob.editText('By Bob', 'Take over');
    if (pattern === 'heartbeat') await alice.triggerHeartbeat();
    await bob.save();
    if (pattern === 'fixed') await alice.clickButton('Save');

    await alice.waitForText('Bob took over this page.');
    await alice.advanceClock(3);
    await alice.waitForText('By Bob');
    await alice.clickButton('Edit');
    await alice.editor.waitFor();
    assert.equal(await alice.editor.inputValue(), 'By Bob');
    assert.equal(await alice.draft.inputValue(), 'By Alice');
  });

  test(`${pattern}: an edit survives a crash of Holdfast and of the wiki instance`, async () => {
    const { path, key, alice } = await startEditingAsAlice(pattern, 'Still here');
    const { token } = await holdfast.getHolder(key);

    await holdfast.kill();
    await alice.clickButton('Save');
    await alice.waitForText('The lock server is unavailable');
    await firstWiki.kill();
    await alice.clickButton('Save');
    await alice.waitForText('The wiki cannot be reached');
    assert.equal(await getSavedText(path), '');
    if (pattern === 'heartbeat') {
      await alice.triggerHeartbeat();
      await alice.waitForText('could not be renewed');
      await alice.advanceClock(150);
      await alice.waitForText('Editing is paused');
      assert.equal(await alice.editor.isEditable(), false);
    }

    await Promise.all([holdfast.start(), firstWiki.start()]);
    await Promise.all([firstWiki.waitForLockServer(path), secondWiki.waitForLockServer(path)]);
    assert.equal((await secondWiki.getStatus(path)).lock.token, token);
    if (pattern === 'heartbeat') await alice.triggerHeartbeat();
    await alice.editor.fill(`${await alice.editor.inputValue()}!`);
    await alice.save();
    assert.equal(await getSavedText(path), 'Still here!');
  });
}

test('at least three heartbeats per TTL keep the editor open', async () => {
  const { key, alice } = await startEditingAsAlice('heartbeat', 'Slow work');
  for (let heartbeatCount = 0; heartbeatCount < 4; heartbeatCount++) {
    const request = await alice.triggerHeartbeat();
    assert.equal(request.method(), 'POST');
    assert.equal((await request.response()).headers()['cache-control'], 'no-store');
  }
  await alice.editor.fill('Slow work, a lease later');
  assert.ok(wasRenewed(await holdfast.getHolder(key)));
});

test('a second tab contends for the lock, and cancelling or closing releases it', async () => {
  const { path, key, alice } = await startEditingAsAlice('heartbeat', 'Dropped');
  const secondTab = new Tab(await alice.page.context().newPage());
  tabs.push(secondTab);
  await alice.clickButton('Cancel');
  await waitForRelease(key);
  assert.equal(await getSavedText(path), '');

  // The second tab's status is stale, so it still offers Edit while the first tab holds the lock.
  await secondTab.page.goto(firstWiki.url + path);
  await secondTab.waitForText(/^Edit$/);
  await secondTab.page.route('**/status', (route) => route.abort());
  await alice.editText('First tab');
  await secondTab.clickButton('Edit');
  await secondTab.waitForText('Alice is editing this page');

  await secondTab.editText('Second tab', 'Take over');
  assert.ok(await holdfast.getHolder(key));
  await secondTab.page.unrouteAll();
  await secondTab.page.close();
  await waitForRelease(key);
});

test('a fixed term has no heartbeat, autosaves at 25 minutes and expires at 30', async () => {
  const { path, key, alice } = await startEditingAsAlice('fixed', 'Early');
  await alice.advanceClock(23 * 60);
  await alice.editor.fill('In time');
  assert.equal(await getSavedText(path), '');
  await alice.advanceClock(2 * 60);
  await alice.waitForText('Autosaved.');
  assert.equal(await getSavedText(path), 'In time');
  assert.equal(wasRenewed(await holdfast.getHolder(key)), false);

  await alice.editor.fill('Late');
  await alice.advanceClock(5 * 60);
  await alice.waitForText('Your lock on this page has ended.');
  assert.equal(await alice.draft.inputValue(), 'Late');
  await alice.clickButton('Edit');
  await alice.save();
  assert.equal(await getSavedText(path), 'Late');
  assert.equal(await alice.draft.count(), 0);
});

test('a suspend counts towards the autosave and the end of a fixed term', async () => {
  const { path, alice } = await startEditingAsAlice('fixed', 'In time');
  await alice.simulateSuspend(25 * 60);
  await alice.waitForText('Autosaved.');
  assert.equal(await getSavedText(path), 'In time');
  await alice.editor.fill('Late');
  await alice.simulateSuspend(5 * 60);
  await alice.waitForText('Your lock on this page has ended.');
  assert.equal(await alice.draft.inputValue(), 'Late');
});

test('a suspend that is longer than the TTL pauses editing', async () => {
  const { alice } = await startEditingAsAlice('heartbeat', 'Draft');
  await alice.page.route('**/heartbeat', (route) => route.abort());
  await alice.simulateSuspend(150);
  await alice.waitForText('Editing is paused');
  assert.equal(await alice.editor.isEditable(), false);
});

test('the lock of a disconnected browser expires', async () => {
  const shortTtlWiki =
    await startWiki('--lease-seconds=1', '--term-seconds=1', '--autosave-seconds=0.5');
  await Promise.all(['heartbeat', 'fixed'].map(async (pattern) => {
    const { path, key } = await firstWiki.createPage(pattern);
    const alice = await openTab(shortTtlWiki, path, 'Alice');
    await alice.page.route(/heartbeat|save|release/, (route) => route.abort());
    const [reply] =
      await Promise.all([alice.page.waitForResponse('**/lock'), alice.clickButton('Edit')]);
    assert.ok((await reply.json()).token);
    await waitForRelease(key);
  }));
});

test('pages are read-only while Holdfast is down or in its grace period', async () => {
  await holdfast.kill();
  const bob = await openTab(secondWiki, '/', 'Bob');
  await bob.waitForText('the lock server is unavailable');
  await bob.page.getByRole('link', { name: 'Release checklist' }).click();
  await bob.waitForText('Tag the commit');
  await bob.clickButton('Edit');
  await bob.waitForText('nothing can be changed for now');
  assert.equal(await bob.editor.isVisible(), false);

  const recovering = await new Holdfast().start('--grace', '1h');
  const recoveringWiki = await startWiki('--holdfast', recovering.url);
  const carol = await openTab(recoveringWiki, '/pages/1', 'Carol');
  await carol.waitForText('while the lock server recovers');

  await holdfast.start();
  await Promise.all([firstWiki, secondWiki].map((wiki) => wiki.waitForLockServer('/pages/1')));
  await bob.editText('At last');
});

test('markup in names, titles and page text is rendered as text', async () => {
  const markup = '"><img src=x></textarea><b>é🙂';
  const { path } = await firstWiki.createPage('heartbeat', markup);
  const alice = await openTab(firstWiki, path, markup);
  await alice.editText(`${markup}\n${markup}`);
  await alice.save();
  await alice.clickButton('Edit');
  const bob = await openTab(secondWiki, path, 'Bob');
  await bob.waitForText(`${markup} is editing`);
  assert.equal(await bob.page.getByRole('heading', { level: 1 }).textContent(), markup);
  assert.equal(await bob.page.getByRole('article').textContent(), `${markup}\n${markup}`);
  for (const { page } of [alice, bob]) assert.equal(await page.locator('img, b').count(), 0);
  await bob.page.goto(secondWiki.url);
  await bob.waitForText(markup);
});
