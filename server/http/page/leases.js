/* global document */
import { createElement, fetchJson, formatDuration, formatInteger, getElement } from './common.js';

/**
 * @typedef {Record<'key' | 'owner' | 'label', string> & Record<'shared' | 'revoked', boolean> &
 *   Record<'db' | 'token' | 'limit' | 'age_ms' | 'ttl_ms' | 'lease_ms', number> &
 *   { type?: string }} Lease
 * @typedef {{ leases: Lease[], matches: number, complete: boolean }} LeaseList
 */

const searchInput = /** @type {HTMLInputElement} */ (getElement('search'));
let refreshTimer = 0;
let latestRequestId = 0;

/** @param {Lease} lease */
function createTtlIndicator({ ttl_ms: remainingTtlMs, lease_ms: ttlMs }) {
  if (remainingTtlMs < 0) return ['No expiry'];
  const filled = createElement('span', remainingTtlMs < ttlMs / 4 ? 'warn' : 'good');
  filled.style.width = `${Math.min(100, (100 * remainingTtlMs) / ttlMs)}%`;
  return [createElement('span', 'bar', filled), formatDuration(remainingTtlMs)];
}

/** @param {Lease} lease */
function createRow(lease) {
  const key = createElement('td', '', createElement('code', '', lease.key));
  if (lease.db > 0) key.append(createElement('span', 'pill', `db ${lease.db}`));
  if (lease.shared) key.append(createElement('span', 'pill plain', 'shared'));
  if (lease.limit > 0) key.append(createElement('span', 'pill plain', `limit ${lease.limit}`));
  if (lease.revoked) key.append(createElement('span', 'pill bad', 'revoked'));
  const owner = createElement('td', 'minor', lease.owner);
  owner.title = lease.owner;
  if (lease.type) owner.append(createElement('span', 'pill plain', lease.type));
  return createElement('tr', '', key, createElement('td', '', lease.label), owner,
    createElement('td', 'minor', String(lease.token)),
    createElement('td', '', formatDuration(lease.age_ms)),
    createElement('td', '', ...createTtlIndicator(lease)));
}

/** @param {LeaseList} leaseList */
function formatSummary({ leases, matches, complete }) {
  if (!complete) return 'a partial list: the search timed out';
  if (matches > leases.length) return `the oldest ${leases.length} of ${formatInteger(matches)}`;
  return matches > 1 ? `${matches}, oldest first` : '';
}

/**
 * @param {LeaseList} leaseList
 * @param {string} emptyMessage
 */
function renderLeaseList(leaseList, emptyMessage) {
  getElement('rows').replaceChildren(...leaseList.leases.map(createRow));
  getElement('summary').textContent = formatSummary(leaseList);
  getElement('empty').textContent = emptyMessage;
  getElement('empty').hidden = leaseList.leases.length > 0;
}

/** @param {number} ms */
function scheduleRefresh(ms) {
  clearTimeout(refreshTimer);
  refreshTimer = setTimeout(refreshLeases, ms);
}

async function refreshLeases() {
  // Replacing the rows would clear the user's text selection.
  const selection = document.getSelection();
  const hasSelection =
    selection?.type === 'Range' && getElement('rows').contains(selection.anchorNode);
  if (document.hidden || hasSelection) return scheduleRefresh(500);

  const requestId = ++latestRequestId;
  const startTime = performance.now();
  /** @type {Awaited<ReturnType<typeof fetchJson<LeaseList>>>} */
  const result = await fetchJson(`api/leases?${new URLSearchParams({ q: searchInput.value })}`);
  if (requestId !== latestRequestId) return undefined;
  if ('value' in result) {
    const noMatchMessage = searchInput.value ? 'No lease matches.' : 'No lease is held.';
    const timeoutMessage = 'No lease was found before the search timed out.';
    renderLeaseList(result.value, result.value.complete ? noMatchMessage : timeoutMessage);
  } else {
    renderLeaseList({ leases: [], matches: 0, complete: true }, result.errorMessage);
  }
  // The delay is proportional to the response time, so a large table is scanned less often.
  return scheduleRefresh(Math.min(Math.max(1000, 20 * (performance.now() - startTime)), 20_000));
}

export function startPollingLeases() {
  searchInput.addEventListener('input', () => {
    ++latestRequestId;
    scheduleRefresh(150);
  });
  refreshLeases();
}
