// Starts and stops processes for the tests. The scripts in ../scripts set the environment.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { after } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

export const TIMEOUT_MS = 30_000;
export const EXAMPLES_DIRECTORY = join(import.meta.dirname, '../../../docs/examples');
export const createTempDirectory = () => mkdtempSync(join(process.env.TEMP_DIR, 'test-'));

export async function waitUntil(condition) {
  const deadline = Date.now() + TIMEOUT_MS;
  for (;;) {
    const value = await condition();
    if (value) return value;
    assert.ok(Date.now() < deadline, `timed out waiting for: ${condition}`);
    await sleep(50);
  }
}

const runningChildren = new Set();
const killChildren = () => runningChildren.forEach((child) => child.kill('SIGKILL'));
after(killChildren);
process.on('exit', killChildren);
process.on('SIGTERM', () => process.exit(1));

/** Returns a child process whose `output` property collects stdout and stderr. */
export function spawnProcess([program, ...args], options) {
  const child = spawn(program, args, options);
  child.output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (data) => { child.output += data; });
  }
  child.stdin.on('error', () => {}); // The child may exit before it reads its input.
  runningChildren.add(child);
  child.closed = once(child, 'close').finally(() => runningChildren.delete(child));
  child.waitForOutput = (pattern) => waitUntil(() => {
    const match = child.output.match(pattern);
    assert.ok(match || runningChildren.has(child), `${program} exited with: ${child.output}`);
    return match;
  });
  return child;
}

/** A server that binds an ephemeral port, and reuses that port when it is restarted. */
class Service {
  port = '0';

  constructor(command, readyPattern) {
    Object.assign(this, { command, readyPattern });
  }

  async start(...options) {
    this.child = spawnProcess([...this.command, '--port', this.port, ...options]);
    [, this.port] = await this.child.waitForOutput(this.readyPattern);
    return this;
  }

  async kill() {
    this.child.kill('SIGKILL');
    await this.child.closed;
  }
}

export class Holdfast extends Service {
  constructor() {
    const { SERVER_PATH, CRASH_MARKER_DIR } = process.env;
    super([SERVER_PATH, '--dir', createTempDirectory(), '--witness-dir', CRASH_MARKER_DIR,
      '--no-endpoint-record'],
      /is ready on [\d.]+:(\d+)/);
  }

  get url() {
    return `redis://127.0.0.1:${this.port}`;
  }

  async sendCommand(...command) {
    const args = ['-p', this.port, '--json', ...command];
    return JSON.parse((await promisify(execFile)('redis-cli', args)).stdout);
  }

  async getHolder(key) {
    return (await this.sendCommand('LOCKINFO', key)).holders[0];
  }
}

export class Wiki extends Service {
  constructor(holdfastUrl, database, ...options) {
    const server = join(EXAMPLES_DIRECTORY, 'wiki/server.js');
    super(['node', server, '--holdfast', holdfastUrl, '--database', database,
      '--timeout-seconds', String(TIMEOUT_MS / 1000), ...options], /http:\/\/[\d.]+:(\d+)\n/);
  }

  get url() {
    return `http://127.0.0.1:${this.port}`;
  }

  post(path, fields, headers) {
    const body = new URLSearchParams(fields);
    return fetch(this.url + path, { method: 'POST', body, headers, redirect: 'manual' });
  }

  async createPage(pattern = 'heartbeat', title = 'Plans') {
    const path = (await this.post('/pages', { title, pattern })).headers.get('location');
    return { path, key: `wiki:page:${path.split('/').at(-1)}` };
  }

  async getStatus(path) {
    return (await fetch(`${this.url}${path}/status`)).json();
  }

  async waitForLockServer(path) {
    await waitUntil(async () => (await this.getStatus(path)).lock.state !== 'unknown');
  }
}

/** Starts Holdfast and two wiki instances that share a database. */
export async function startDeployment() {
  const holdfast = await new Holdfast().start();
  const database = join(createTempDirectory(), 'wiki.db');
  const startWiki = (...options) => new Wiki(holdfast.url, database, ...options).start();
  const [firstWiki, secondWiki] = await Promise.all([startWiki(), startWiki()]);
  return { holdfast, database, firstWiki, secondWiki, startWiki };
}
