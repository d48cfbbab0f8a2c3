// The pages, in a SQLite file that all instances share. The `fence` column holds the highest
// fencing token that the row has seen, and a write with a lower token is rejected.
import { DatabaseSync } from 'node:sqlite';

/**
 * @typedef {object} Page
 * @property {number} id
 * @property {string} title
 * @property {'heartbeat' | 'fixed'} pattern
 * @property {string} body
 * @property {number} fence
 * @property {string} editor the name of the user who set `fence`
 */

const SCHEMA = `
  CREATE TABLE pages (
    id      INTEGER PRIMARY KEY AUTOINCREMENT, -- Never reused, because it is part of the lock key.
    title   TEXT NOT NULL,
    pattern TEXT NOT NULL,
    body    TEXT NOT NULL DEFAULT '',
    fence   INTEGER NOT NULL DEFAULT 0,
    editor  TEXT NOT NULL DEFAULT ''
  );
  INSERT INTO pages (title, pattern, body) VALUES
    ('Release checklist', 'heartbeat', 'Tag the commit and publish the notes.'),
    ('On-call handbook', 'fixed', 'Acknowledge the alert first. Then open the runbook.');`;

export class PageStore {
  #db;

  /** @param {string} path */
  constructor(path) {
    this.#db = new DatabaseSync(path, { timeout: 10_000 });
    // The write lock ensures that only one of several starting instances creates the table.
    this.#db.exec('BEGIN IMMEDIATE');
    if (this.#queryRows('PRAGMA table_info(pages)').length === 0) this.#db.exec(SCHEMA);
    this.#db.exec('COMMIT');
  }

  /** @param {string} sql @param {(string | number)[]} values */
  #queryRows(sql, ...values) {
    return /** @type {Page[]} */ (this.#db.prepare(sql).all(...values));
  }

  list() {
    return this.#queryRows('SELECT * FROM pages ORDER BY id');
  }

  /** @param {number} id */
  find(id) {
    return this.#queryRows('SELECT * FROM pages WHERE id = ?', id).at(0);
  }

  /** @param {string} title @param {Page['pattern']} pattern */
  create(title, pattern) {
    const sql = 'INSERT INTO pages (title, pattern) VALUES (?, ?) RETURNING *';
    return this.#queryRows(sql, title, pattern)[0];
  }

  /**
   * Raises the fence and reads the text in one statement, so that no earlier editor's save can
   * commit after the new editor has read the page.
   * @param {number} id @param {number} token @param {string} editor
   */
  open(id, token, editor) {
    const sql = 'UPDATE pages SET fence = ?, editor = ? WHERE id = ? AND fence <= ? RETURNING *';
    return this.#queryRows(sql, token, editor, id, token).at(0);
  }

  /** @param {number} id @param {number} token @param {string} body */
  save(id, token, body) {
    const sql = 'UPDATE pages SET body = ? WHERE id = ? AND fence = ?';
    return this.#db.prepare(sql).run(body, id, token).changes === 1;
  }

  /** @param {number} id @param {number} token */
  delete(id, token) {
    const sql = 'DELETE FROM pages WHERE id = ? AND fence <= ?';
    return this.#db.prepare(sql).run(id, token).changes === 1;
  }
}
