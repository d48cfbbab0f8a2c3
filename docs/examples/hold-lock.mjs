// Holds a lock while a job runs, with node-redis. Try: seq 3 | node hold-lock.mjs
import { randomUUID } from 'node:crypto';
import { createInterface } from 'node:readline';
import { createClient } from 'redis';

const url = process.env.LOCKS_URL ?? 'redis://127.0.0.1:6479';
const ttlMs = Number(process.env.LEASE_MS ?? 30_000);

const commandOptions = { timeout: Math.ceil(ttlMs / 3), rejectInFlight: true };
const client = createClient({ url, commandOptions });
await client.connect();
// With an error listener, the client reconnects after a connection error instead of throwing.
client.on('error', (error) => console.error(`Holdfast: ${error.message}`));

/** @param {string[]} args @returns {Promise<number | null>} */
const sendCommand = (...args) => client.sendCommand(args);

/**
 * Returns a function that tells whether a TTL that starts now has elapsed. It reads two clocks,
 * because the monotonic clock stops during suspend and the wall clock can be set back.
 */
function startTtl() {
  const monotonicDeadline = performance.now() + ttlMs;
  const wallDeadline = Date.now() + ttlMs;
  return () => performance.now() >= monotonicDeadline || Date.now() >= wallDeadline;
}

/**
 * @template Result
 * @param {string} key
 * @param {(lease: {token: number, assertHeld: () => void}) => Promise<Result>} work
 */
async function withLock(key, work) {
  const owner = randomUUID();
  // Count the TTL from the send time: the server may start it at any point after that.
  let isExpired = startTtl();
  const token = await sendCommand('LOCK', key, owner, 'PX', String(ttlMs));
  if (token === null) throw new Error(`${key} is busy`);

  const renewalTimer = setInterval(() => {
    const isRenewalExpired = startTtl();
    sendCommand('RENEW', key, owner).then(
      (renewed) => { isExpired = renewed === 1 ? isRenewalExpired : () => true; },
      () => {}, // After an error the lease is valid until the current deadline.
    );
  }, ttlMs / 3);
  const assertHeld = () => {
    if (isExpired()) throw new Error('lost the lock');
  };

  try {
    return await work({ token, assertHeld });
  } finally {
    clearInterval(renewalTimer);
    // If UNLOCK fails, the lease expires after its TTL.
    await sendCommand('UNLOCK', key, owner).catch(() => {});
  }
}

try {
  await withLock('invoices', async ({ token, assertHeld }) => {
    for await (const line of createInterface({ input: process.stdin })) {
      assertHeld();
      // Pass the token to the protected resource, so that it can reject lower tokens.
      console.log(`sent invoice ${BigInt(line)} with token ${token}`);
    }
  });
} finally {
  client.destroy();
}
