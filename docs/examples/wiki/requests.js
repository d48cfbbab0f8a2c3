// HTTP handling that is independent of locks: users, form fields and errors.
import cookieParser from 'cookie-parser';
import express from 'express';
import { join } from 'node:path';

/** An error response with an HTTP status and a message for the user. */
export class HttpError extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {express.Request} request @param {string} name @param {RegExp} pattern */
export function getFormField(request, name, pattern) {
  const value = request.body?.[name];
  if (typeof value === 'string' && pattern.test(value) && !value.includes('\0')) return value;
  throw new HttpError(400, `The ${name} is missing, too long or malformed.`);
}

export function createApp() {
  const app = express();
  app.set('view engine', 'ejs');
  app.set('views', join(import.meta.dirname, 'views'));
  app.use(express.static(join(import.meta.dirname, 'public')));
  app.use(express.urlencoded({ limit: '1mb' }), cookieParser());

  app.use((request, response, next) => {
    response.set({ 'Cache-Control': 'no-store', 'Content-Security-Policy': "default-src 'self'" });
    const fetchSite = request.get('Sec-Fetch-Site') ?? 'same-origin';
    if (request.method === 'POST' && fetchSite !== 'same-origin') {
      throw new HttpError(403, 'Requests from other sites are rejected.');
    }

    // ?as=Alice is a placeholder for real authentication. Browsers share cookies between ports,
    // so the cookie name includes the port: one browser can be a different user on each instance.
    const cookieName = `user-${request.socket.localPort}`;
    const user = request.query.as || request.cookies[cookieName] || 'Guest';
    response.locals.user = [...String(user).trim()].slice(0, 40).join('') || 'Guest';
    if (request.query.as) response.cookie(cookieName, response.locals.user, { httpOnly: true });
    next();
  });
  return app;
}
