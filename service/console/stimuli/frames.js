// The display's frames, and their times on the service's clock.

import { call } from "../core/api.js";
import { quantile } from "../core/words.js";

const MEASURED_FRAMES = 40;
const CLOCK_QUESTIONS = 8;

/** Ends whatever waits for a frame, once the stimuli are stopped. */
export class Stopped extends Error {}

export class Frames {
  /** Between two frames, as measured. */
  periodMs = NaN;
  /** When the present frame began, on the page's clock. */
  timeMs = NaN;
  /** How many frames were dropped just before it. */
  missed = 0;
  #aheadS = NaN;
  #signal;

  constructor(signal) {
    this.#signal = signal;
  }

  /** When the present frame reaches the display, on the service's clock: at the refresh after its start. */
  get stamp() {
    return (this.timeMs + this.periodMs) / 1000 + this.#aheadS;
  }

  /** Returns within the next frame, so that what is then drawn is a part of it. */
  async next() {
    const signal = this.#signal;
    const timeMs = await new Promise((resolve) => {
      const wake = (time) => (signal.removeEventListener("abort", wake), resolve(time));
      signal.addEventListener("abort", wake); // A hidden page gets no frames.
      signal.aborted ? wake() : requestAnimationFrame(wake);
    });
    if (signal.aborted) throw new Stopped();
    this.missed = Math.max(Math.round((timeMs - this.timeMs) / this.periodMs) - 1, 0) || 0;
    this.timeMs = timeMs;
  }

  /** How many whole frames are nearest to this time. */
  count(seconds) {
    return Math.max(Math.round((1000 * seconds) / this.periodMs), 1);
  }

  async wait(seconds) {
    await this.next();
    for (const end = this.timeMs + 1000 * seconds; this.timeMs < end;) await this.next();
  }

  /** Browsers round their times, so the period is the mean of the usual intervals. */
  async measure() {
    const intervals = [];
    await this.next();
    while (intervals.length < MEASURED_FRAMES) {
      const before = this.timeMs;
      await this.next();
      intervals.push(this.timeMs - before);
    }
    const typical = quantile(intervals, 0.25);
    const usual = intervals.filter((each) => Math.abs(each / typical - 1) < 0.3);
    this.periodMs = usual.reduce((sum, each) => sum + each) / usual.length;
  }

  /** The service read its clock about halfway through the quickest of some questions. */
  async synchronise() {
    let quickestMs = Infinity;
    for (let turn = 0; turn < CLOCK_QUESTIONS; turn++) {
      const askedMs = performance.now();
      const { time } = await call("GET", "/time", undefined, 5000);
      const takenMs = performance.now() - askedMs;
      if (takenMs < quickestMs) [quickestMs, this.#aheadS] = [takenMs, time - (askedMs + takenMs / 2) / 1000];
    }
  }
}
