// The page's user interface: viewing, editing, and preserving unsaved text if the lock is lost.
/* global document, location, window */
import { HttpError, Lease, fetchJson, startStopwatch } from './lease.js';

/** @import { LockView } from '../locks.js' */

/** @param {string} id */
const getElement = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const editor = /** @type {HTMLTextAreaElement} */ (getElement('editor'));
const url = `/pages/${getElement('page').dataset.id}`;

/** @type {Lease | undefined} */
let lease;
/** @type {LockView | undefined} */
let shownLock;
/** @type {{textarea: HTMLTextAreaElement, baseText: string} | undefined} */
let lastDraft;
let savedText = '';
// The owner is unique per editing session, not per user, so that two tabs exclude each other.
let owner = crypto.randomUUID();
let actionQueue = Promise.resolve();

/** Serializes actions, so that replies are handled in order. @param {() => unknown} action */
function enqueueAction(action) {
  actionQueue = actionQueue.then(async () => {
    try {
      await action();
    } catch (error) {
      const isHttpError = error instanceof HttpError;
      showMessage(isHttpError ? error.message : 'The wiki cannot be reached. Try again.');
    }
  });
}

/** @param {string} text */
function showMessage(text) {
  getElement('message').textContent = text;
}

/** @param {number} ms */
const formatTimeAfter = (ms) =>
  new Date(Date.now() + ms).toLocaleTimeString([], { timeStyle: 'short' });

/** @param {string} state selects the buttons and colours in style.css @param {string} notice */
function showState(state, notice) {
  getElement('page').dataset.state = state;
  getElement('notice').textContent = notice;
}

/** @param {LockView} lock */
function showLock(lock) {
  shownLock = lock;
  const expiryTime = formatTimeAfter(lock.freeInMs ?? 0);
  if (lock.token) {
    return showState('held', `${lock.name} is editing this page until ${expiryTime}.`);
  }
  if (lock.state === 'free') return showState('free', '');
  showState('paused', lock.state === 'grace'
    ? `Editing is paused until ${expiryTime}, while the lock server recovers.`
    : 'Editing is paused, because the lock server is unavailable.');
}

async function refreshStatus() {
  const status = await fetchJson(`${url}/status`);
  // Setting the same text again would clear the user's text selection.
  const text = getElement('text');
  if (text.textContent !== status.page.body) text.textContent = status.page.body;
  showLock(status.lock);
  return status;
}

/** @param {number} [takeover] the token of the lease to take over */
async function startEditing(takeover) {
  if (lease) return;
  const getElapsedMs = startStopwatch();
  const { token, leaseOptions, body, lock } = await fetchJson(`${url}/lock`, {
    owner,
    takeover: String(takeover ?? ''),
  });
  showMessage('');
  if (!token) return showLock(lock);

  const newLease = new Lease(url, { owner, token: String(token) }, leaseOptions, getElapsedMs);
  lease = newLease;
  // The owner changes only after a grant, so that a retry after a lost reply is idempotent.
  owner = crypto.randomUUID();
  editor.value = body;
  savedText = editor.value;
  if (lastDraft?.baseText === savedText) { // The page is unchanged, so restore the draft.
    editor.value = lastDraft.textarea.value;
    lastDraft.textarea.remove();
    lastDraft = undefined;
  }

  /** @param {string} notice */
  const showEditor = (notice, readOnly = false) => {
    editor.readOnly = readOnly;
    showState('editing', notice);
  };
  const heldNotice = leaseOptions.heartbeatIntervalMs
    ? 'This page is yours while this tab stays open.'
    : `This page is yours until ${formatTimeAfter(leaseOptions.ttlMs)}. ` +
      `Autosave: ${formatTimeAfter(leaseOptions.autosaveDelayMs)}.`;
  showEditor(heldNotice);
  editor.focus();

  newLease.addEventListener('renewed', () => showEditor(heldNotice));
  newLease.addEventListener('renewalfailed', () => {
    if (!editor.readOnly) showEditor('Your lock could not be renewed. Trying again.');
  });
  newLease.addEventListener('expired', () => {
    showEditor('Editing is paused until your lock can be renewed. Your text is still here.', true);
  });
  newLease.addEventListener('autosave', () => {
    enqueueAction(() => lease === newLease && saveText('Autosaved.'));
  });
  newLease.addEventListener('lost', () => {
    enqueueAction(() => lease === newLease && handleLockLoss(newLease));
  });
}

/** @param {string} successMessage */
async function saveText(successMessage) {
  const text = editor.value;
  await lease?.save(text);
  savedText = text;
  showMessage(successMessage);
}

async function stopEditing() {
  const releasedLease = lease;
  lease = undefined;
  getElement('text').textContent = savedText;
  showState('free', '');
  await releasedLease?.release();
  return refreshStatus();
}

/** @param {Lease} lostLease */
async function handleLockLoss({ token }) {
  const hasUnsavedText = editor.value !== savedText;
  if (hasUnsavedText) {
    const textarea = Object.assign(document.createElement('textarea'), {
      value: editor.value, readOnly: true, ariaLabel: 'Your unsaved text',
    });
    getElement('drafts').append(textarea);
    lastDraft = { textarea, baseText: savedText };
  }
  const { lock, page } = await stopEditing();
  // If the new editor has already released the lock, their name is in the page's `editor` column.
  const newEditor = lock.token > token ? lock.name : page.fence > token && page.editor;
  const cause =
    newEditor ? `${newEditor} took over this page.` : 'Your lock on this page has ended.';
  showMessage(hasUnsavedText ? `${cause} Your text is kept below.` : cause);
}

const buttonActions = {
  edit: () => startEditing(),
  takeover: () => startEditing(shownLock?.token),
  async save() {
    if (!lease) return;
    await saveText('Saved.');
    // The editor stays open for anything that was typed while the save was in flight.
    if (editor.value === savedText) await stopEditing();
  },
  async cancel() {
    showMessage('');
    if (lease) await stopEditing();
  },
  async delete() {
    await fetchJson(`${url}/delete`, {});
    location.assign('/');
  },
};
for (const [id, action] of Object.entries(buttonActions)) {
  getElement(id).addEventListener('click', () => enqueueAction(action));
}

window.addEventListener('beforeunload', (event) => {
  const hasDraft = getElement('drafts').querySelector('textarea');
  if (hasDraft || (lease && editor.value !== savedText)) event.preventDefault();
});

const pollStatus = () => enqueueAction(async () => lease || refreshStatus().catch(() => {}));
setInterval(() => document.hidden || pollStatus(), 3000);
pollStatus();
