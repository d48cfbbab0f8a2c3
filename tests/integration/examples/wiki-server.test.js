import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import {
  EXAMPLES_DIRECTORY, Holdfast, createTempDirectory, spawnProcess, startDeployment,
} from './support.js';

const { holdfast, database, firstWiki, secondWiki, startWiki } = await startDeployment();

async function acquireLock(wiki, path, fields) {
  const owner = randomUUID();
  const { token } = await (await wiki.post(`${path}/lock`, { owner, ...fields })).json();
  return { owner, token };
}

/** Starts a wiki behind a proxy to Holdfast. `delayReplies` resolves once a reply is buffered. */
async function startProxiedWiki(t) {
  const proxy = createServer().listen(0, '127.0.0.1').unref();
  await once(proxy, 'listening');
  let socket, upstream;
  proxy.on('connection', (accepted) => {
    socket = accepted.on('error', () => {});
    upstream = connect(holdfast.port, '127.0.0.1').on('error', () => {});
    socket.pipe(upstream).pipe(socket);
  });
  const wiki = await startWiki('--holdfast', `redis://127.0.0.1:${proxy.address().port}`);
  t.after(() => wiki.kill());
  const delayReplies = () => {
    socket.cork();
    return once(upstream, 'data');
  };
  return { wiki, delayReplies, resumeReplies: () => socket.uncork() };
}

test('only the holder can save when the wiki connects as a user without @force', async (t) => {
  const aclPath = join(createTempDirectory(), 'users.acl');
  writeFileSync(aclPath, 'user wiki on >password ~wiki:* +@all -@dangerous\n');
  const { port } = await new Holdfast().start('--aclfile', aclPath);
  const wiki = await startWiki('--holdfast', `redis://wiki:password@127.0.0.1:${port}`,
    '--database', join(createTempDirectory(), 'wiki.db'));
  t.after(() => wiki.kill());
  const { path } = await wiki.createPage();
  const grant = await acquireLock(wiki, path);
  const savePage = (owner) => wiki.post(`${path}/save`, { ...grant, owner, body: 'Text' });
  assert.equal((await savePage(randomUUID())).status, 409);
  assert.equal((await savePage(grant.owner)).status, 200);
});

test('the fence rejects an instance that pauses after a successful lock check', async (t) => {
  const { wiki, delayReplies, resumeReplies } = await startProxiedWiki(t);
  for (const [action, expectedStatus] of [['save', 409], ['lock', 409], ['delete', 423]]) {
    const { path, key } = await firstWiki.createPage();
    const grant = action === 'save' ? await acquireLock(wiki, path) : { owner: randomUUID() };
    const replyDelayed = delayReplies();
    const staleRequest = wiki.post(`${path}/${action}`, { ...grant, body: 'Stale' });
    await replyDelayed;

    const { token: takeover } = await holdfast.getHolder(key);
    const newerGrant = await acquireLock(secondWiki, path, { takeover });
    const response = await secondWiki.post(`${path}/save`, { ...newerGrant, body: 'Newer' });
    assert.equal(response.status, 200);
    resumeReplies();
    assert.equal((await staleRequest).status, expectedStatus, action);
    assert.equal((await secondWiki.getStatus(path)).page.body, 'Newer');
    assert.equal((await holdfast.getHolder(key)).token, newerGrant.token);
  }
});

test('exactly one of two concurrent takeovers succeeds', async () => {
  const { path } = await firstWiki.createPage();
  const { token: takeover } = await acquireLock(firstWiki, path);
  const grants = await Promise.all(
    [firstWiki, secondWiki].map((wiki) => acquireLock(wiki, path, { takeover })));
  assert.equal(grants.filter(({ token }) => token > takeover).length, 1);
});

test('a database lock held by a writer delays saves but not heartbeats', async () => {
  const { path } = await firstWiki.createPage();
  const grant = await acquireLock(firstWiki, path);
  const writer = spawnProcess(['node', '--eval', `
    globalThis.db = new (require('node:sqlite').DatabaseSync)(process.argv[1]);
    db.exec("BEGIN EXCLUSIVE; UPDATE pages SET title = 'Half done'");
    console.log('locked');
    process.stdin.resume();`, database]);
  await writer.waitForOutput(/locked/);

  const saveRequest = secondWiki.post(`${path}/save`, { ...grant, body: 'Waited' });
  assert.equal((await firstWiki.post(`${path}/heartbeat`, grant)).status, 200);
  writer.kill('SIGKILL');
  assert.equal((await saveRequest).status, 200);
  const { title, body } = (await firstWiki.getStatus(path)).page;
  assert.deepEqual({ title, body }, { title: 'Plans', body: 'Waited' });
});

test('the page list sends exactly one MISLOCKED', async () => {
  const getCommandCounts = async () => {
    const cli = spawnProcess(['redis-cli', '-p', holdfast.port, 'INFO', 'commandstats']);
    await cli.closed;
    const counts = [...cli.output.matchAll(/cmdstat_(?!info)(\w+):calls=(\d+)/g)];
    return new Map(counts.map(([, name, calls]) => [name, Number(calls)]));
  };
  const expected = await getCommandCounts();
  expected.set('mislocked', (expected.get('mislocked') ?? 0) + 1);
  await fetch(firstWiki.url);
  assert.deepEqual(await getCommandCounts(), expected);
});

test('a Holdfast timeout returns 503', async (t) => {
  const { path } = await firstWiki.createPage();
  const shortTimeoutWiki = await startWiki('--timeout-seconds=0.5');
  await shortTimeoutWiki.waitForLockServer(path);
  holdfast.child.kill('SIGSTOP');
  t.after(() => holdfast.child.kill('SIGCONT'));
  assert.equal((await shortTimeoutWiki.post(`${path}/lock`, { owner: randomUUID() })).status, 503);
  holdfast.child.kill('SIGCONT');
  await shortTimeoutWiki.waitForLockServer(path);
});

test('invalid requests get a specific error and do not modify the page', async () => {
  const { path } = await firstWiki.createPage();
  const grant = { ...(await acquireLock(firstWiki, path)), body: 'Text' };
  assert.ok(!JSON.stringify(await secondWiki.getStatus(path)).includes(grant.owner));
  for (const [status, message, fields, headers] of [
    [409, /no longer hold/, { owner: randomUUID() }],
    [409, /no longer hold/, { token: grant.token + 1 }],
    [400, /The owner/, { owner: '' }],
    [400, /The token/, { token: '1e3' }],
    [400, /The body/, { body: 'Text with a\0NUL byte' }],
    [413, /too large/, { body: 'x'.repeat(2 ** 20) }],
    [403, /other sites/, {}, { 'Sec-Fetch-Site': 'cross-site' }],
  ]) {
    const response = await firstWiki.post(`${path}/save`, { ...grant, ...fields }, headers);
    assert.equal(response.status, status);
    assert.match((await response.json()).message, message);
  }
  assert.equal((await firstWiki.getStatus(path)).page.body, '');
  const missing = await fetch(`${firstWiki.url}/pages/none`, { headers: { Accept: 'text/html' } });
  assert.equal(missing.status, 404);
  assert.match(await missing.text(), /does not exist/);
});

test('the demo serves one wiki on two addresses, and cleans up on Ctrl-C', async (t) => {
  const env = { ...process.env, TMPDIR: createTempDirectory() };
  const script = join(EXAMPLES_DIRECTORY, 'wiki/demo.sh');
  const demo = spawnProcess([script, dirname(process.env.SERVER_PATH)], { env });
  t.after(() => demo.kill('SIGTERM') && demo.closed);
  const [, firstUrl, secondUrl, port] =
    await demo.waitForOutput(/(http\S+)\/\?.*\s+(http\S+)\/\?.*\n.*-p (\d+)/);

  const body = new URLSearchParams({ owner: randomUUID() });
  await fetch(`${firstUrl}/pages/1/lock?as=Alice`, { method: 'POST', body });
  assert.equal((await (await fetch(`${secondUrl}/pages/1/status`)).json()).lock.name, 'Alice');

  demo.kill('SIGINT');
  assert.deepEqual(await demo.closed, [0, null]);
  for (const url of [firstUrl, secondUrl]) await assert.rejects(fetch(url));
  await assert.rejects(once(connect(port, '127.0.0.1'), 'connect'));
  assert.deepEqual(readdirSync(env.TMPDIR), []);
});
