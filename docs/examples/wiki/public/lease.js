// The browser side of an edit lock. It has no dependencies and is independent of the page's UI.
/* global window */

/** The application returned an error status. Any other error means that it is unreachable. */
export class HttpError extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
const isLockLost = (error) => error instanceof HttpError && error.status === 409;

/**
 * Returns a function that gives the milliseconds since this call. It reads two clocks, because the
 * monotonic clock may stop during suspend and the wall clock can be set back.
 */
export function startStopwatch() {
  const monotonicStart = performance.now();
  const wallStart = Date.now();
  return () => Math.max(performance.now() - monotonicStart, Date.now() - wallStart);
}

/**
 * Calls `callback` once `getElapsedMs()` reaches `delayMs`, and returns a function that cancels it.
 * Timers may stop during suspend too, so it checks at least once a second.
 * @param {() => number} getElapsedMs @param {number} delayMs @param {() => void} callback
 */
function scheduleCallback(getElapsedMs, delayMs, callback) {
  let timer = 0;
  const scheduleCheck = () => {
    timer = window.setTimeout(() => (getElapsedMs() >= delayMs ? callback() : scheduleCheck()),
      Math.min(delayMs - getElapsedMs(), 1000));
  };
  scheduleCheck();
  return () => clearTimeout(timer);
}

/** Sends a GET, or with `fields` a POST, which is never cached.
 * @param {string} url @param {Record<string, string>} [fields] */
export async function fetchJson(url, fields) {
  const postOptions = fields && { method: 'POST', body: new URLSearchParams(fields) };
  const response = await fetch(url, { ...postOptions, signal: AbortSignal.timeout(60_000) });
  const reply = await response.json();
  if (!response.ok) throw new HttpError(response.status, reply.message);
  return reply;
}

/**
 * Each heartbeat emits `renewed`, `renewalfailed` or `lost`. `expired` means that no heartbeat has
 * succeeded for a whole TTL. A fixed-term lease emits `autosave`, and `lost` when its TTL elapses.
 */
export class Lease extends EventTarget {
  #url;
  #grant;
  #ttlMs;
  #abortController = new AbortController();
  #heartbeatTimer = 0;
  #cancelAutosave = () => {};
  #cancelDeadline = () => {};

  /**
   * @param {string} url
   * @param {{owner: string, token: string}} grant
   * @param {{ttlMs: number, heartbeatIntervalMs?: number, autosaveDelayMs?: number}} leaseOptions
   * @param {() => number} getElapsedMs the time since the request for the lock was sent
   */
  constructor(url, grant, { ttlMs, heartbeatIntervalMs, autosaveDelayMs }, getElapsedMs) {
    super();
    this.#url = url;
    this.#grant = grant;
    this.#ttlMs = ttlMs;
    this.token = Number(grant.token);
    this.#resetDeadline(getElapsedMs);

    const { signal } = this.#abortController;
    if (heartbeatIntervalMs) {
      this.#heartbeatTimer = window.setInterval(() => this.#sendHeartbeat(), heartbeatIntervalMs);
      // After a window switch or a suspend, detect a lost lease before the user resumes typing.
      window.addEventListener('focus', () => this.#sendHeartbeat(), { signal });
    }
    if (autosaveDelayMs) {
      this.#cancelAutosave = scheduleCallback(getElapsedMs, autosaveDelayMs, () => {
        if (getElapsedMs() < ttlMs) this.#emit('autosave');
      });
    }
    // The browser sends a beacon even after the tab closes. If it is lost, the lease expires.
    window.addEventListener('pagehide', () => {
      navigator.sendBeacon(`${url}/release`, new URLSearchParams(grant));
    }, { signal });
  }

  /** @param {string} body */
  async save(body) {
    await this.#sendRequest('save', { body });
  }

  /** Never throws: if the request fails, the lease expires after its TTL. */
  async release() {
    this.#abortController.abort();
    clearInterval(this.#heartbeatTimer);
    this.#cancelAutosave();
    this.#cancelDeadline();
    await this.#sendRequest('release').catch(() => {});
  }

  async #sendHeartbeat() {
    const getElapsedMs = startStopwatch();
    try {
      await this.#sendRequest('heartbeat');
      this.#resetDeadline(getElapsedMs);
      this.#emit('renewed');
    } catch (error) {
      // The failure may end before the lease expires, so heartbeats continue.
      if (!isLockLost(error)) this.#emit('renewalfailed');
    }
  }

  /** The TTL counts from the send time, the earliest at which the server can have started it.
   * @param {() => number} getElapsedMs the time since the request was sent */
  #resetDeadline(getElapsedMs) {
    this.#cancelDeadline();
    this.#cancelDeadline = scheduleCallback(getElapsedMs, this.#ttlMs, () => {
      this.#emit(this.#heartbeatTimer ? 'expired' : 'lost');
    });
  }

  /** @param {string} action @param {Record<string, string>} [fields] */
  async #sendRequest(action, fields) {
    try {
      await fetchJson(`${this.#url}/${action}`, { ...this.#grant, ...fields });
    } catch (error) {
      if (isLockLost(error)) this.#emit('lost');
      throw error;
    }
  }

  /** @param {string} type */
  #emit(type) {
    if (!this.#abortController.signal.aborted) this.dispatchEvent(new Event(type));
  }
}
