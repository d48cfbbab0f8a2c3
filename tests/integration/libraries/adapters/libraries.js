// The adapter for the npm packages. ../clients.py describes the protocol.
import assert from 'node:assert/strict';
import { createServer } from 'node:net';
import { createInterface } from 'node:readline';
import * as sesamecare from '@sesamecare-oss/redlock';
import Redis from 'ioredis';
import * as semaphores from 'redis-semaphore';
import Redlock5, { ExecutionError, ResourceLockedError } from 'redlock';
import Redlock4 from 'redlock4';

const RETRY_SETTINGS = { retryDelay: 50, retryJitter: 10 };

const redlock5 = { Redlock: Redlock5, ExecutionError, ResourceLockedError };

// Returns whether `error` means that the key has another value, as opposed to a server error.
async function isConflict(library, error) {
  if (!(error instanceof library.ExecutionError)) return false;
  const votes = (await error.attempts.at(-1))?.votesAgainst.values() ?? [];
  const serverError = [...votes].find((vote) => !(vote instanceof library.ResourceLockedError));
  if (serverError) throw serverError;
  return true;
}

// Locks two keys at once. `makeRedlock` takes the settings.
function adaptRedlock(makeRedlock, isConflictError, { key, ttlMs }) {
  let lock;
  async function updateLock(promise) {
    try {
      lock = await promise;
      return true;
    } catch (error) {
      if (await isConflictError(error)) return false;
      throw error;
    }
  }
  const acquire = (retryCount) =>
    updateLock(
      makeRedlock({ ...RETRY_SETTINGS, retryCount }).acquire([key, `${key}:second`], ttlMs),
    );
  return {
    try: () => acquire(0),
    wait: () => acquire(-1),
    // The lock inherits the retry count with which it was acquired.
    renew: () => updateLock(makeRedlock({ retryCount: 0 }).extend(lock, ttlMs)),
    release: async () => {
      await makeRedlock({ retryCount: 0 }).release(lock);
      return true;
    },
    getValue: () => lock.value,
  };
}

const adaptRedlock4 = (client, options) =>
  adaptRedlock(
    (settings) => new Redlock4([client], settings),
    (error) => error instanceof Redlock4.LockError,
    options,
  );

const adaptRedlock5 = (library, client, options) =>
  adaptRedlock(
    (settings) => new library.Redlock([client], settings),
    (error) => isConflict(library, error),
    options,
  );

// LOCK with the value of a library's lock returns its fencing token, which renewals keep.
function adaptRedlockWithToken(client, options) {
  const redlock = adaptRedlock5(redlock5, client, options);
  const getToken = () => client.call('LOCK', options.key, redlock.getValue(), 'PX', options.ttlMs);
  let token;
  return {
    try: async () => (await redlock.try()) && (token = await getToken()),
    wait: async () => (await redlock.wait()) && (token = await getToken()),
    renew: async () => (await redlock.renew()) && (await getToken()) === token,
    release: redlock.release,
  };
}

function adaptSemaphore(className, client, { key, ttlMs, isRenewed }) {
  const connection = className.startsWith('Redlock') ? [client] : client;
  // Both kinds of semaphore admit two holders: each has one permit of 2, or two permits of 4.
  const limits = className.endsWith('Mutex') ? [] : className.includes('Multi') ? [4, 2] : [2];
  let lock;
  function acquire(acquireAttemptsLimit) {
    lock = new semaphores[className](connection, key, ...limits, {
      lockTimeout: ttlMs,
      refreshInterval: isRenewed ? ttlMs / 8 : 0,
      acquireTimeout: 60_000,
      acquireAttemptsLimit,
      retryInterval: RETRY_SETTINGS.retryDelay,
      onLockLost: () => {},
    });
    return lock.tryAcquire();
  }
  return {
    try: () => acquire(1),
    wait: () => acquire(Infinity),
    renew: () => lock.isAcquired,
    release: async () => {
      const wasAcquired = lock.isAcquired;
      await lock.release();
      return wasAcquired;
    },
    close: () => lock?.stopRefresh(),
  };
}

async function adaptLock(name, client, options) {
  switch (name) {
    case 'redlock-4':
      return adaptRedlock4(client, options);
    case 'redlock-5':
      return adaptRedlock5(redlock5, client, options);
    case 'redlock-5-with-token':
      return adaptRedlockWithToken(client, options);
    case 'sesamecare-redlock':
      return adaptRedlock5(sesamecare, client, options);
    case 'sesamecare-redlock-two-databases':
      // The library's scripts select database 0, whatever the connection has selected.
      await client.select(options.index % 2 === 0 ? 1 : 3);
      return adaptRedlock5(sesamecare, client, options);
    default:
      assert.match(name, /^redis-semaphore-/);
      return adaptSemaphore(name.split('-').at(-1), client, options);
  }
}

async function serveClient(socket) {
  const client = new Redis({ host: '127.0.0.1', port: Number(process.env.PORT) });
  // Connection errors are expected: ioredis reconnects automatically after the server restarts.
  client.on('error', () => {});
  let lock;
  async function execute(request) {
    if (lock) return lock[request]();
    const [name, key, ttl, index, isRenewed] = request.split(' ');
    const options = { key, ttlMs: ttl * 1000, index: Number(index), isRenewed: isRenewed === '1' };
    lock = await adaptLock(name, client, options);
    return true;
  }
  for await (const request of createInterface({ input: socket })) {
    const reply = await execute(request).catch((error) => `error ${JSON.stringify(`${error}`)}`);
    if (socket.writable) socket.write(`${reply}\n`);
  }
  lock?.close?.();
  await client.quit().catch(() => {});
}

createServer(serveClient).listen(process.argv.at(-1), () => console.log('listening'));
