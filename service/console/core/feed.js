// A pipeline's decisions, by the rules for a controller: a message counts only while it is valid.

import { at, call, listen } from "./api.js";

export const HISTORY_S = 20;
const SILENT_MS = 2000;
const SYNC_EVERY_MS = 5000;
const SYNC_TRIES = 3;

const ownTime = () => performance.now() / 1000;

export class Feed {
  /** The messages of the last `HISTORY_S`. */
  history = [];
  #aheadS = NaN;
  #validUntil = -Infinity;
  #isClosed = false;
  #stop;
  #timer;

  constructor(pipeline) {
    this.#stop = listen(at`/pipelines/${pipeline}/decisions`, (message) => this.#take(message), SILENT_MS);
    this.#synchronise();
  }

  /** The service's LSL clock. It errs on the late side, so that a message expires early. */
  get now() {
    return ownTime() + this.#aheadS;
  }

  /** The message that stands, or null without a link. */
  get current() {
    return ownTime() < this.#validUntil ? this.history.at(-1) : null;
  }

  close() {
    this.#isClosed = true;
    clearTimeout(this.#timer);
    this.#stop();
  }

  #take(message) {
    const validS = message.valid_for_ms / 1000;
    this.#validUntil = ownTime() + Math.min(message.sent_at + validS - this.now, validS);
    if (message.sent_at < this.history.at(-1)?.sent_at) this.history = []; // The service's machine restarted.
    this.history.push(message);
    while (this.history[0].sent_at < message.sent_at - HISTORY_S) this.history.shift();
  }

  async #synchronise() {
    let waitMs = SYNC_EVERY_MS;
    try {
      const bounds = [];
      while (bounds.length < SYNC_TRIES) {
        const askedAt = ownTime();
        bounds.push((await call("GET", "/time", undefined, SILENT_MS)).time - askedAt);
      }
      this.#aheadS = Math.min(...bounds);
    } catch {
      waitMs = SILENT_MS;
    }
    // While the page loads, an answer may wait so long that every message looks old.
    if (this.history.length && !this.current) waitMs = Math.min(waitMs, 500);
    if (!this.#isClosed) this.#timer = setTimeout(() => this.#synchronise(), this.history.length ? waitMs : 500);
  }
}
