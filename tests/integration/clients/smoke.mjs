// Smoke test of ioredis or node-redis with default settings. The argument selects the test.
import assert from 'node:assert/strict';

import Redis from 'ioredis';
import { createClient } from 'redis';

const port = Number(process.env.PORT);

async function testLockCycle(key, call) {
  const token = await call('LOCK', key, 'alice', 'EX', '30', 'LABEL', 'Alice');
  assert.ok(Number.isSafeInteger(token) && token > 0);
  assert.equal(await call('LOCK', key, 'bob'), null);
  assert.equal(await call('TOUCH', key, 'alice'), 1);
  assert.equal(await call('ISLOCKED', key, 'TOKEN', String(token)), 1);
  await assert.rejects(call('LOCK', key, 'alice', '30'), /EX 30/);
  assert.equal(await call('UNLOCK', key, 'alice'), 1);
}

const tests = {
  async ioredis() {
    const client = new Redis(port, '127.0.0.1');
    await testLockCycle('io', (...args) => client.call(...args));
    assert.deepEqual(await client.multi().call('ISLOCKED', 'io').exec(), [[null, 0]]);
    await client.quit();
  },

  async 'ioredis-prefix'() {
    const client = new Redis(port, '127.0.0.1', { keyPrefix: 'app:' });
    assert.ok((await client.call('LOCK', 'doc', 'alice')) > 0);
    assert.deepEqual(await client.call('MISLOCKED', 'doc', 'app:doc'), [1, 0]);
    await assert.rejects(client.call('TOUCH', 'doc', 'alice', 'EX', 30), /RENEW/);
    // ioredis prefixes the owner too. Without options, this TOUCH is valid but matches no lease.
    assert.equal(await client.call('TOUCH', 'doc', 'alice'), 0);
    assert.equal(await client.call('RENEW', 'doc', 'alice', 'EX', 30), 1);
    await client.quit();
  },

  async 'node-redis'() {
    const client = await createClient({ url: `redis://127.0.0.1:${port}` }).connect();
    await testLockCycle('node', (...args) => client.sendCommand(args));
    assert.equal((await client.sendCommand(['LOCKINFO', 'node'])).state, 'free');
    assert.deepEqual(await client.multi().addCommand(['ISLOCKED', 'node']).exec(), [0]);
    await client.close();
  },
};

await tests[process.argv[2]]();
console.log('passed with', process.argv[2]);
