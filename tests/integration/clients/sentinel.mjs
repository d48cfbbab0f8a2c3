// ioredis through Sentinel: NAME PORT... Sends LOCK and prints the token for each input line.
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';

import Redis from 'ioredis';

const [name, ...ports] = process.argv.slice(2);
const sentinels = ports.map((port) => ({ host: '127.0.0.1', port: Number(port) }));
const client = new Redis({ name, sentinels });
client.on('error', () => {});

async function acquireLock() {
  try {
    return await client.call('LOCK', 'js', 'alice', 'EX', 600);
  } catch {
    await setTimeout(50);
    return acquireLock();
  }
}

createInterface({ input: process.stdin })
  .on('line', async () => console.log(String(await acquireLock())))
  .on('close', () => process.exit());
