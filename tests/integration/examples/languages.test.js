import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  EXAMPLES_DIRECTORY, Holdfast, createTempDirectory, spawnProcess, waitUntil,
} from './support.js';

const KEY = 'invoices';
// Long enough for renewals to be on time on a loaded machine. The tests run concurrently.
const TTL_MS = 8000;

const commands = {
  // Debian's packages are for Debian's Python, which need not be the first on PATH.
  Python: ['/usr/bin/python3', 'hold_lock.py'],
  'Node.js': ['node', 'hold-lock.mjs'],
  PHP: ['php', 'hold_lock.php'],
  Ruby: ['ruby', 'hold_lock.rb'],
};

function startJob(command, holdfast, ttlMs = TTL_MS, extraEnv = {}) {
  const env = { ...process.env, ...extraEnv, LOCKS_URL: holdfast.url, LEASE_MS: ttlMs };
  return spawnProcess(command, { cwd: EXAMPLES_DIRECTORY, env });
}

async function startAndVerifyJob(command, holdfast) {
  const job = startJob(command, holdfast);
  job.stdin.write('1\n');
  const [, token] = await job.waitForOutput(/sent invoice 1 with token (\d+)\n/);
  const holder = await holdfast.getHolder(KEY);
  assert.equal(holder.token, Number(token));
  return { job, holder };
}

async function assertJobFails(job, pattern) {
  job.stdin.end();
  const [code] = await job.closed;
  assert.ok(code > 0, job.output);
  assert.match(job.output, pattern);
}

const waitForJobToStop = (job) => waitUntil(() => {
  job.stdin.write('2\n');
  return job.exitCode !== null || /lost the lock/.test(job.output);
});

/** Asserts that a job with a TTL of 10 minutes stops once its clocks have advanced by `offsets`. */
async function assertJobStopsAfterClockShift(command, offsets) {
  const clockDirectory = createTempDirectory();
  const writeOffsets = (secondsByName) => Object.entries(secondsByName)
    .forEach(([name, seconds]) => writeFileSync(join(clockDirectory, name), String(seconds)));
  writeOffsets({ suspend: 0, monotonic: 0 });
  const preloadDirectory = join(import.meta.dirname, 'clocks');
  const job = startJob(command, await new Holdfast().start(), 600_000, {
    CLOCK_DIRECTORY: clockDirectory,
    PYTHONPATH: preloadDirectory,
    PYTHONDONTWRITEBYTECODE: '1',
    RUBYOPT: `-r${preloadDirectory}/shift_clock.rb`,
    NODE_OPTIONS: `--import=${preloadDirectory}/shift-clock.mjs`,
  });
  job.stdin.write('1\n');
  await job.waitForOutput(/sent invoice 1/);
  writeOffsets(offsets);
  job.stdin.write('2\n');
  await assertJobFails(job, /lost the lock/);
  assert.doesNotMatch(job.output, /sent invoice 2/);
}

describe('the deadline clocks', { concurrency: true }, () => {
  // The PHP example reads no clock: it queries the server before each step.
  for (const language of ['Python', 'Node.js', 'Ruby']) {
    test(`${language} stops work after a suspend that is longer than the TTL`, () =>
      assertJobStopsAfterClockShift(commands[language], { suspend: 600 }));
  }

  test('Node.js stops work after the TTL even if the wall clock was set back', () =>
    assertJobStopsAfterClockShift(commands['Node.js'], { suspend: -3600, monotonic: 600 }));
});

describe('the examples', { concurrency: true }, () => {
  for (const [language, command] of Object.entries(commands)) {
    test(`${language} renews across a server restart and releases when done`, async () => {
      const holdfast = await new Holdfast().start();
      const { job, holder } = await startAndVerifyJob(command, holdfast);
      await holdfast.kill();
      await holdfast.start();
      await sleep(TTL_MS);
      assert.equal((await holdfast.getHolder(KEY))?.token, holder.token);

      job.stdin.end('2\n');
      assert.deepEqual(await job.closed, [0, null], job.output);
      assert.match(job.output, /sent invoice 2/);
      assert.equal(await holdfast.getHolder(KEY), undefined);
    });

    test(`${language} releases on error, and stops when the lock is lost or busy`, async () => {
      const holdfast = await new Holdfast().start();
      const first = await startAndVerifyJob(command, holdfast);
      first.job.stdin.write('invalid-input\n');
      await assertJobFails(first.job, /invalid-input/);
      assert.equal(await holdfast.getHolder(KEY), undefined);

      const { job, holder } = await startAndVerifyJob(command, holdfast);
      assert.notEqual(holder.owner, first.holder.owner);
      await holdfast.sendCommand('LOCK', KEY, 'other-owner', 'EX', '600', 'TAKEOVER', holder.token);
      await waitForJobToStop(job);
      await assertJobFails(job, /lost the lock/);
      assert.equal((await holdfast.getHolder(KEY)).owner, 'other-owner');

      await assertJobFails(startJob(command, holdfast), /invoices is busy/);
      await assertJobFails(startJob(command, holdfast, 100 * 3_600_000), /max-ttl/);
    });

    test(`${language} stops work when its lease expires while Holdfast hangs`, async () => {
      const holdfast = await new Holdfast().start();
      const { job } = await startAndVerifyJob(command, holdfast);
      holdfast.child.kill('SIGSTOP');
      await sleep(TTL_MS);
      job.stdin.write('2\n');
      await assertJobFails(job, /lost the lock|RedisException/);
      assert.doesNotMatch(job.output, /sent invoice 2/);
    });

    test(`${language} stops renewing when it is killed`, async () => {
      const holdfast = await new Holdfast().start();
      const { job } = await startAndVerifyJob(command, holdfast);
      job.kill('SIGKILL');
      await sleep(TTL_MS);
      await waitUntil(async () => !(await holdfast.getHolder(KEY)));
    });
  }
});
