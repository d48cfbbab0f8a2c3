// All commands that the wiki sends to Holdfast.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from 'redis';

/**
 * The public state of a page's lock. It omits the owner, which only the holder may know.
 * @typedef {object} LockView
 * @property {'free' | 'held' | 'grace' | 'unknown'} state
 * @property {number} [freeInMs] time until the lock expires unless it is renewed
 * @property {string} [name]
 * @property {number} [token]
 *
 * @typedef {object} LockInfo LOCKINFO's reply
 * @property {'free' | 'held' | 'grace'} state
 * @property {number} free_in_ms
 * @property {{owner: string, label: string, token: number}[]} holders
 *
 * @typedef {{owner: string, token: number}} Grant
 */

export class LockServerError extends Error {}

/** @param {number} pageId */
const getLockKey = (pageId) => `wiki:page:${pageId}`;

/** @type {(info: LockInfo) => LockView} */
const toLockView = ({ state, free_in_ms: freeInMs, holders: [holder] }) =>
  ({ state, freeInMs, name: holder?.label, token: holder?.token });

export class LockClient {
  #client;

  /** @param {string} url @param {number} timeoutMs */
  constructor(url, timeoutMs) {
    this.#client = createClient({
      url,
      RESP: 3, // Map replies are decoded as objects.
      disableOfflineQueue: true, // While disconnected, commands fail instead of queueing.
      commandOptions: { timeout: timeoutMs, rejectInFlight: true },
    }).on('error', (error) => console.error(`Holdfast: ${error.message}`));
  }

  /** Waits at most 5 s for the first attempt, because pages can be read without Holdfast. */
  async connect() {
    await Promise.race([this.#client.connect(), once(this.#client, 'error'), sleep(5000)]);
  }

  /** @template Reply @param {(string | number)[]} args @returns {Promise<Reply>} */
  async #sendCommand(...args) {
    try {
      return await this.#client.sendCommand(args.map(String));
    } catch (cause) {
      throw new LockServerError(`${args[0]} failed: ${cause}`, { cause });
    }
  }

  /**
   * The returned token is null if another owner holds the lock. `takeover` replaces only the lease
   * with that token, so exactly one of two concurrent takeovers succeeds.
   * @param {number} pageId
   * @param {{owner: string, name: string, ttlMs: number, takeover?: number}} request
   */
  async acquire(pageId, { owner, name, ttlMs, takeover }) {
    /** @type {[number | null, LockInfo]} */
    const [token, info] = await this.#sendCommand('LOCK', getLockKey(pageId), owner, 'PX', ttlMs,
      'LABEL', name, 'WITHINFO', ...(takeover ? ['TAKEOVER', takeover] : []));
    return { token, lock: toLockView(info) };
  }

  /** @param {number} pageId @param {Grant} grant */
  async renew(pageId, { owner, token }) {
    return (await this.#sendCommand('RENEW', getLockKey(pageId), owner, 'TOKEN', token)) === 1;
  }

  /** @param {number} pageId @param {Grant} grant */
  async release(pageId, { owner, token }) {
    await this.#sendCommand('UNLOCK', getLockKey(pageId), owner, 'TOKEN', token);
  }

  /** LOCKINFO hides the owner from a user without `@force`, so this request names it. RENEW never
   * shortens a lease, and with a TTL of 1 ms an autosave does not extend a fixed term.
   * @param {number} pageId @param {Grant} grant */
  async isHeldBy(pageId, { owner, token }) {
    /** @type {[0 | 1, LockInfo]} */
    const [, { holders }] =
      await this.#sendCommand('RENEW', getLockKey(pageId), owner, 'PX', 1, 'WITHINFO');
    return holders.some((holder) => holder.owner === owner && holder.token === token);
  }

  /** @param {number} pageId */
  async getLockView(pageId) {
    return toLockView(await this.#sendCommand('LOCKINFO', getLockKey(pageId)));
  }

  /** @param {number[]} pageIds @returns {Promise<(0 | 1)[]>} */
  async areLocked(pageIds) {
    return pageIds.length > 0 ? this.#sendCommand('MISLOCKED', ...pageIds.map(getLockKey)) : [];
  }
}
