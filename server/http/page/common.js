/* global document, location */

/** @param {string} id */
export function getElement(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Strings in `children` become text nodes and are never parsed as markup.
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function createElement(tag, className, ...children) {
  const created = document.createElement(tag);
  created.className = className;
  created.append(...children);
  return created;
}

/**
 * @template T
 * @param {string} path
 * @returns {Promise<{ value: T } | { status: number, errorMessage: string }>} `status` is 0 if
 *   there was no response
 */
export async function fetchJson(path) {
  try {
    // The page's URL may contain credentials, and fetch rejects such URLs.
    const url = new URL(path, location.origin + location.pathname);
    const response = await fetch(url, { signal: AbortSignal.timeout(10_000) });
    if (response.ok) return { value: await response.json() };
    return { status: response.status, errorMessage: (await response.text()).trim() };
  } catch {
    return { status: 0, errorMessage: 'The server is not responding. Retrying…' };
  }
}

export const formatInteger = new Intl.NumberFormat('en').format;
export const formatCompact =
  new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 }).format;

/** @param {number} byteCount */
export function formatBytes(byteCount) {
  const units = ['B', 'KiB', 'MiB', 'GiB'];
  const exponent = Math.min(Math.floor(Math.log2(byteCount || 1) / 10), units.length - 1);
  return `${Number((byteCount / 1024 ** exponent).toFixed(1))} ${units[exponent]}`;
}

/** @param {number} ms */
export function formatDuration(ms) {
  const seconds = Math.floor(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (seconds < 1) return `${ms}ms`;
  if (minutes < 1) return `${seconds}s`;
  if (hours < 1) return `${minutes}m ${seconds % 60}s`;
  if (hours < 24) return `${hours}h ${minutes % 60}m`;
  return `${Math.floor(hours / 24)}d ${hours % 24}h`;
}
