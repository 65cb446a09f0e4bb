// The client of /api/.

import { FOR_A_CHART } from "./charts.js";
import { instantOf } from "./hash.js";
import { FILTERS, pick } from "./route.js";

export class ApiError extends Error {
  /** `status` is 0 if the proxy did not answer. */
  constructor(message, status, body = {}) {
    super(message);
    this.status = status;
    this.body = body;
  }
}

/** A list gives its parameter once for each item. */
export function apiUrl(path, params = {}) {
  const given = Object.entries(params).flatMap(([name, value]) => [value].flat().map((each) => [name, each])).filter(([, value]) => value !== undefined && value !== null && value !== "");
  return `/api/${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

async function call(url, options) {
  const response = await fetch(url, options).catch((error) => {
    throw error.name === "AbortError" ? error : new ApiError("The proxy did not answer. Is it still running?", 0);
  });
  const body = response.headers.get("Content-Type")?.includes("json") ? await response.json() : {};
  if (!response.ok) throw new ApiError(body.error ?? `The proxy answered ${response.status}.`, response.status, body);
  return body;
}

/** A GET with exactly these parameters. `View.get` adds the filters and the range. */
export const get = (path, params, signal) => call(apiUrl(path, params), { signal });

export function send(method, path, body) {
  const headers = { "Content-Type": "application/json", "X-CSRFToken": /\bcsrftoken=(\w+)/.exec(document.cookie)?.[1] ?? "" };
  return call(apiUrl(path), { method, headers, body: JSON.stringify(body) });
}

/** One showing of a tab or a drawer. It ends, with its requests and listeners, when the viewer moves on. */
export class View {
  #controller = new AbortController();
  #refreshes = [];
  #answers = new Map();
  // One stamp for a whole repaint, so that every figure on the screen covers the same window.
  #now = Date.now();

  constructor({ tab, params }) {
    this.tab = tab;
    this.params = params;
    this.signal = this.#controller.signal;
  }

  /** The window ends now, so it can still gain requests. */
  get isLive() {
    return !this.params.to;
  }

  /** A filter or the range hides some requests. */
  get isNarrowed() {
    return Object.keys(pick(this.params, [...FILTERS, "from", "to"])).length > 0;
  }

  /** The filters and the range, as the API takes them. */
  get scope() {
    const { from, to } = this.params;
    return { ...pick(this.params, FILTERS), since: instantOf(from, this.#now), until: instantOf(to, this.#now) };
  }

  /** A GET under the filters and the range. Panels that ask the same thing share one request. */
  get(path, params = {}) {
    const url = apiUrl(path, { ...this.scope, ...params });
    if (!this.#answers.has(url)) this.#answers.set(url, call(url, { signal: this.signal }));
    return this.#answers.get(url);
  }

  /** `stats`, without the diagnostics that make it slow for many accounts. */
  totals() {
    return this.get("stats", { diagnostics: 0 });
  }

  /** Where the whole filtered set is, as a file with dates on the viewer's clock. */
  csvUrl(path, params = {}) {
    return apiUrl(path, { ...this.scope, tz: FOR_A_CHART.tz, ...params, format: "csv" });
  }

  /** Makes the next `get` ask the server again. */
  forget() {
    this.#now = Date.now();
    this.#answers.clear();
  }

  /** Has every `live` part load again, and resolves when they have. Call it after a write. */
  async refresh({ routine = false } = {}) {
    this.forget();
    if (!this.signal.aborted) await Promise.all(this.#refreshes.map((listener) => listener({ routine })));
  }

  onRefresh(listener) {
    this.#refreshes.push(listener);
  }

  /** For timers and streams. */
  onEnd(listener) {
    if (this.signal.aborted) listener();
    else this.signal.addEventListener("abort", listener);
  }

  end() {
    this.#controller.abort();
  }
}
