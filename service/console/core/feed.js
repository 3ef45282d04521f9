// A pipeline's decisions, by the rules for a controller: a message counts only while it is valid.

import { at, call, listen } from "./api.js";

export const HISTORY_S = 20;
const SILENT_MS = 2000;
const SYNC_EVERY_MS = 5000;
const RETRY_MS = 500;
const SYNC_TRIES = 3;
const MOST_DRIFT = 5e-4;

const ownTime = () => performance.now() / 1000;

export class Feed {
  /** The messages of the last `HISTORY_S`. */
  history = [];
  #aheadS = NaN;
  #syncedAt = 0;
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

  /** The clock was read between each question and its answer, which bounds how far it is ahead. */
  async #synchronise() {
    try {
      for (let turn = 0; turn < SYNC_TRIES; turn++) {
        const askedAt = ownTime();
        const { time } = await call("GET", "/time", undefined, SILENT_MS);
        // A slow answer must not spoil a good bound, unless it shows that a clock has jumped.
        const old = this.#aheadS + MOST_DRIFT * (ownTime() - this.#syncedAt);
        this.#aheadS = old >= time - ownTime() ? Math.min(old, time - askedAt) : time - askedAt;
        this.#syncedAt = ownTime();
      }
    } catch {
      // The shell says that the service is gone.
    }
    if (!this.#isClosed) this.#timer = setTimeout(() => this.#synchronise(), this.current ? SYNC_EVERY_MS : RETRY_MS);
  }
}
