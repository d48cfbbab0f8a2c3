// One instance of the wiki. It is stateless, so any instance can serve any request and a restart
// does not interrupt editing.
import { randomUUID } from 'node:crypto';
import { parseArgs } from 'node:util';
import { LockClient, LockServerError } from './locks.js';
import { PageStore } from './pages.js';
import { HttpError, createApp, getFormField } from './requests.js';

/** @import { ErrorRequestHandler, Request } from 'express' */
/** @import { AddressInfo } from 'node:net' */

const { values: options } = parseArgs({
  options: {
    'port': { type: 'string', default: '3000' },
    'database': { type: 'string', default: 'wiki.db' },
    'holdfast': { type: 'string', default: 'redis://127.0.0.1:6479' },
    'timeout-seconds': { type: 'string', default: '3' },
    // A hidden tab's timers may fire only once a minute. This TTL covers two such intervals.
    'lease-seconds': { type: 'string', default: '150' },
    'term-seconds': { type: 'string', default: '1800' },
    'autosave-seconds': { type: 'string', default: '1500' },
  },
});

/** @param {keyof typeof options} name */
function parseDurationMs(name) {
  const ms = Math.round(Number(options[name]) * 1000);
  if (!(ms > 0)) throw new Error(`--${name} must be a positive number: '${options[name]}'`);
  return ms;
}

const ttlMs = parseDurationMs('lease-seconds');
const leaseOptionsByPattern = {
  heartbeat: { ttlMs, heartbeatIntervalMs: ttlMs / 5 },
  fixed: {
    ttlMs: parseDurationMs('term-seconds'),
    autosaveDelayMs: parseDurationMs('autosave-seconds'),
  },
};
if (leaseOptionsByPattern.fixed.autosaveDelayMs >= leaseOptionsByPattern.fixed.ttlMs) {
  throw new Error('--autosave-seconds must be less than --term-seconds');
}

const pages = new PageStore(options.database);
const locks = new LockClient(options.holdfast, parseDurationMs('timeout-seconds'));
const app = createApp();

/** @param {Request} request */
const getPageId = (request) => Number(request.params.id);
/** @param {Request} request */
const getOwner = (request) => getFormField(request, 'owner', /^[\w-]{16,64}$/);
/** @param {Request} request @param {string} name */
const getToken = (request, name) => Number(getFormField(request, name, /^[1-9]\d{0,15}$/));
/** @param {Request} request */
const getGrant = (request) => ({ owner: getOwner(request), token: getToken(request, 'token') });
const createLockLostError = () => new HttpError(409, 'You no longer hold the lock on this page.');

/** @param {Request} request */
function getPage(request) {
  const page = pages.find(getPageId(request));
  if (!page) throw new HttpError(404, 'This page does not exist. It may have been deleted.');
  return page;
}

app.get('/', async (_request, response) => {
  const allPages = pages.list();
  const locked = await locks.areLocked(allPages.map((page) => page.id)).catch(() => null);
  response.render('list', { pages: allPages, locked });
});

app.post('/pages', (request, response) => {
  const title = getFormField(request, 'title', /^.{1,80}$/);
  const page = pages.create(title, request.body.pattern === 'fixed' ? 'fixed' : 'heartbeat');
  response.redirect(303, `/pages/${page.id}`);
});

app.get('/pages/:id', (request, response) => response.render('page', { page: getPage(request) }));

app.get('/pages/:id/status', async (request, response) => {
  const lock = await locks.getLockView(getPageId(request)).catch(() => ({ state: 'unknown' }));
  response.json({ lock, page: getPage(request) });
});

app.post('/pages/:id/lock', async (request, response) => {
  const { id, pattern } = getPage(request);
  const owner = getOwner(request);
  const name = response.locals.user;
  const takeover = request.body.takeover ? getToken(request, 'takeover') : undefined;
  const leaseOptions = leaseOptionsByPattern[pattern];
  const { token, lock } =
    await locks.acquire(id, { owner, name, ttlMs: leaseOptions.ttlMs, takeover });
  if (!token) return response.json({ lock });

  const page = pages.open(id, token, name);
  if (!page) {
    await locks.release(id, { owner, token });
    throw createLockLostError();
  }
  response.json({ token, leaseOptions, body: page.body });
});

// This is the most frequent request, and it does not access the database.
app.post('/pages/:id/heartbeat', async (request, response) => {
  if (!(await locks.renew(getPageId(request), getGrant(request)))) throw createLockLostError();
  response.json({});
});

app.post('/pages/:id/save', async (request, response) => {
  const grant = getGrant(request);
  const body = getFormField(request, 'body', /^/);
  if (!(await locks.isHeldBy(getPageId(request), grant))) throw createLockLostError();
  // If this process pauses here and another user acquires the lock, the fence rejects the write.
  if (!pages.save(getPageId(request), grant.token, body)) throw createLockLostError();
  response.json({});
});

app.post('/pages/:id/release', async (request, response) => {
  await locks.release(getPageId(request), getGrant(request));
  response.json({});
});

// Deletion acquires the lock. A check alone would race with an editor that acquires it afterwards.
app.post('/pages/:id/delete', async (request, response) => {
  const { id } = getPage(request);
  const owner = randomUUID();
  const { token } = await locks.acquire(id, { owner, name: response.locals.user, ttlMs });
  const deleted = token !== null && pages.delete(id, token);
  if (token) await locks.release(id, { owner, token });
  if (!deleted) throw new HttpError(423, 'A locked page cannot be deleted.');
  response.json({});
});

/** @type {ErrorRequestHandler} */
const handleError = (error, request, response, next) => {
  if (error instanceof LockServerError) {
    console.error(error.message);
    error = new HttpError(503,
      'The lock server is unavailable, so nothing can be changed for now.');
  }
  if (!error.status) return next(error);
  response.status(error.status);
  if (request.accepts('json', 'html') === 'json') response.json({ message: error.message });
  else response.render('error', { message: error.message });
};
app.use(handleError);

await locks.connect();
const server = app.listen(Number(options.port), '127.0.0.1', (error) => {
  if (error) throw error;
  console.log(`http://127.0.0.1:${/** @type {AddressInfo} */ (server.address()).port}`);
});
