import { WINDOW_MS, drawChart } from './chart.js';
import { fetchJson, formatBytes, formatDuration, formatInteger, getElement } from './common.js';
import { startPollingLeases } from './leases.js';

/**
 * @typedef {'commands' | 'grants' | 'refusals' | 'releases' | 'expiries' |
 *   'forced_releases'} CounterName
 * @typedef {Record<'version' | 'run_id' | 'role' | 'cluster' | 'started_from', string> &
 *   Record<'log_full' | 'memory_full', boolean> &
 *   Record<CounterName | 'port' | 'uptime_ms' | 'grace_left_ms' | 'leases' | 'leases_shared' |
 *     'waiters' | 'clients' | 'max_clients' | 'memory_bytes' | 'max_memory_bytes', number>} State
 */

/** @type {Record<string, [counter: CounterName, name: string, colorClass: string][]>} */
const CHARTS = {
  'commands-chart': [['commands', 'All commands', 'plain']],
  'grants-chart': [['grants', 'Granted', 'good'], ['refusals', 'Refused', 'warn']],
  'ends-chart': [
    ['releases', 'Released', 'good'],
    ['expiries', 'Expired', 'warn'],
    ['forced_releases', 'Forced', 'bad'],
  ],
};

/** @type {Record<string, string>} the display text for each value of `started_from` */
const STARTUP_REASONS = {
  new_store: 'a new store',
  clean_stop: 'a clean stop',
  crash: 'a crash',
  power_loss: 'a power loss',
  recovered: 'a corrupt store',
  lost_store: 'a lost or rolled-back store',
  memory_only: 'nothing (memory only)',
};

/** @type {State[]} */
let samples = [];

/**
 * @param {string} name
 * @param {string} colorClass
 * @param {string} notice
 */
function renderStatus(name, colorClass, notice = '') {
  getElement('role').className = `pill ${colorClass}`;
  getElement('notice').hidden = !notice;
  // Setting unchanged text would make a screen reader announce it again.
  for (const [id, text] of [['role', name], ['notice', notice]]) {
    if (getElement(id).textContent !== text) getElement(id).textContent = text;
  }
}

/**
 * @param {State} state
 * @returns {Parameters<typeof renderStatus>}
 */
function getStatus(state) {
  if (state.role === 'standby') return ['Standby', 'plain'];
  if (state.role !== 'active') {
    return ['Unavailable', 'bad', 'This node cannot write to etcd, so its clients get TRYAGAIN.'];
  }
  const holderNote = 'Holders can still renew and release.';
  if (state.grace_left_ms > 0) {
    const remaining = formatDuration(state.grace_left_ms);
    return ['Grace period', 'warn', `New grants resume in ${remaining}. ${holderNote}`];
  }
  if (state.log_full || state.memory_full) {
    const cause = state.log_full ? 'The log is low on space' : 'The keyspace is at --max-memory';
    return ['Full', 'bad', `${cause}, so new grants are rejected. ${holderNote}`];
  }
  return ['Active', 'good'];
}

/** @param {State} state */
function renderMetrics(state) {
  const startup = state.cluster
    ? `cluster ${state.cluster}`
    : `started from ${STARTUP_REASONS[state.started_from] ?? state.started_from}`;
  const uptime = formatDuration(state.uptime_ms);
  const texts = {
    about: `Version ${state.version} · port ${state.port} · up ${uptime} · ${startup}`,
    held: formatInteger(state.leases),
    'held-note': `${formatInteger(state.leases_shared)} shared or limited`,
    waiting: formatInteger(state.waiters),
    clients: formatInteger(state.clients),
    'clients-note': `of ${formatInteger(state.max_clients)} allowed`,
    memory: formatBytes(state.memory_bytes),
    'memory-note': `of ${formatBytes(state.max_memory_bytes)} allowed`,
  };
  for (const [id, text] of Object.entries(texts)) getElement(id).textContent = text;
}

/** @param {State} state */
function renderRates(state) {
  // The counters reset on a restart and on a failover.
  samples = samples.filter(({ run_id: runId, role, uptime_ms: uptimeMs }) =>
    runId === state.run_id && role === state.role &&
    state.uptime_ms - uptimeMs <= WINDOW_MS + 1000);
  samples.push(state);
  /** @param {CounterName} counter */
  const getRates = (counter) => samples.slice(1).map((sample, i) => ({
    offsetMs: Math.max(sample.uptime_ms - state.uptime_ms, -WINDOW_MS),
    rate: (1000 * Math.max(sample[counter] - samples[i][counter], 0)) /
      (sample.uptime_ms - samples[i].uptime_ms),
  }));
  for (const [id, seriesList] of Object.entries(CHARTS)) {
    drawChart(getElement(id), seriesList.map(([counter, name, colorClass]) =>
      ({ name, colorClass, points: getRates(counter) })));
  }
}

async function pollState() {
  /** @type {Awaited<ReturnType<typeof fetchJson<State>>>} */
  const result = await fetchJson('api/state');
  setTimeout(pollState, 1000);
  const forbidden = 'status' in result && result.status === 403;
  getElement('metrics').hidden = forbidden;
  getElement('metrics').classList.toggle('stale', !('value' in result));
  if ('value' in result) {
    renderStatus(...getStatus(result.value));
    renderMetrics(result.value);
    renderRates(result.value);
  } else if (forbidden) {
    renderStatus('Limited view', '', `${result.errorMessage} The server's metrics are hidden.`);
  } else {
    renderStatus('No contact', 'bad', result.errorMessage);
  }
}

pollState();
startPollingLeases();
