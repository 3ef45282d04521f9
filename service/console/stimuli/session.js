// One run of stimuli, for a calibration or for free use. It sends the markers of docs/selections.md.

import { at, call } from "../core/api.js";
import { disarm } from "../core/arming.js";
import { edit } from "../core/pipelines.js";
import { Frames, Stopped } from "./frames.js";

const CUE_S = 1.5;
const PAUSE_S = 1;
const LAST_EPOCH_S = 1.2;
const LOOK_S = 0.3;
const MOST_WAIT_S = 30;
const MOST_SPOILED_IN_A_ROW = 8;
const MOST_MARKERS = 64;
const TIMEOUT_MS = 3000;

export class Session {
  prompt = "Getting ready…";
  /** The share of a calibration that is done. */
  progress = 0;
  dropped = 0;
  spoiled = 0;
  selections = [];
  /** A calibration's, once it is complete. */
  recording = null;
  #ending = new AbortController();
  #waiting = [];
  #sending = Promise.resolve();
  #failure = null;
  #spoiledInARow = 0;
  #seenAt = -Infinity;
  #evidence = {};
  #trialAt = Infinity;

  constructor(pipeline, feed, paradigm, canvas) {
    Object.assign(this, { name: pipeline.name, stream: pipeline.stream, feed, paradigm, canvas });
    this.frames = new Frames(this.#ending.signal);
  }

  /** No further stimulus is drawn. */
  stop() {
    this.#ending.abort();
  }

  /** Asks for each choice in turn. A spoiled trial comes again at the end. */
  async calibrate(repetitions) {
    let recording;
    try {
      await this.#run(async (stream) => {
        const everyone = await call("GET", "/pipelines");
        const sharing = everyone.filter((each) => each.name === this.name || each.stream?.uid === this.stream.uid);
        await Promise.all(sharing.map((each) => disarm(each.name)));
        recording = (await call("POST", "/recordings", { pipeline: this.name, markers: { name: stream } })).name;
        await this.#untilHeard();
        const plan = this.paradigm.plan(repetitions);
        for (const count = plan.length; plan.length; this.progress = 1 - plan.length / count) {
          const asked = plan.shift();
          if (!(await this.#trial(asked))) plan.push(asked);
        }
        await this.frames.wait(LAST_EPOCH_S);
        this.recording = recording;
      });
    } finally {
      if (recording) await call("POST", at`/recordings/${recording}/stop`);
    }
  }

  /** Trials that ask for nothing, and each end with a selection. */
  use(markers) {
    return this.#run(async (stream) => {
      if (markers?.source?.name !== stream) await edit(this.name, { markers: markersOf(stream) });
      await this.#untilHeard();
      this.#seenAt = this.feed.history.at(-1)?.sent_at ?? -Infinity;
      for (;;) await this.#trial("");
    });
  }

  async #run(work) {
    try {
      this.paradigm.draw(this.canvas, "", {});
      await this.frames.measure();
      this.paradigm.check(this.frames);
      await work((await call("POST", at`/pipelines/${this.name}/markers`, {})).stream);
    } catch (error) {
      if (!(error instanceof Stopped)) throw error;
    } finally {
      this.stop();
      this.paradigm.draw(this.canvas, "", {});
      if (this.#trialAt < Infinity) ["spoil stopped", "end"].forEach((text) => this.#mark(text, null));
      await this.#sending;
    }
    if (this.#failure) throw this.#failure;
  }

  async #untilHeard() {
    for (let waitedS = 0; ; waitedS += LOOK_S) {
      const status = await call("GET", at`/pipelines/${this.name}`);
      if (status.has_signal && !status.lacks_markers && status.state !== "warming_up") return;
      if (waitedS > MOST_WAIT_S)
        throw new Error(`The pipeline isn't ready. ${status.problem ?? status.warnings.join(" ")}`);
      await this.frames.wait(LOOK_S);
    }
  }

  /** Returns whether it was shown without a fault. */
  async #trial(asked) {
    const { frames, paradigm, canvas } = this;
    const synchronised = frames.synchronise();
    this.prompt = paradigm.prompt(asked);
    paradigm.draw(canvas, asked, {});
    await Promise.all([frames.wait(asked ? CUE_S : PAUSE_S), synchronised]);
    await frames.next();
    if (!asked) this.#hasSelected();
    [this.#trialAt, this.#evidence] = [frames.stamp, {}];
    this.#mark(`trial ${asked}`.trim());
    let isSound = true;
    for (const marker of paradigm.show(canvas, frames, asked, () => this.#evidence)) {
      if (marker) this.#mark(marker);
      await frames.next();
      if (frames.missed && paradigm.constructor.flashes) {
        this.dropped += frames.missed;
        this.#mark("spoil dropped frames", frames.stamp - (frames.missed * frames.periodMs) / 1000);
        isSound = false;
      }
      if (!isSound || (!asked && this.#hasSelected())) break;
    }
    if (this.#trialAt < Infinity) this.#end("end");
    paradigm.draw(canvas, "", {});
    this.spoiled += !isSound;
    this.#spoiledInARow = isSound ? 0 : this.#spoiledInARow + 1;
    if (asked && this.#spoiledInARow >= MOST_SPOILED_IN_A_ROW)
      throw new Error("This display keeps dropping frames. Close other programs and tabs, or make the window smaller.");
    return isSound;
  }

  /** Reads the new messages. What a controller was told is shown too, even if its trial has ended since. */
  #hasSelected() {
    const [history, before] = [this.feed.history, this.selections.length];
    for (const message of history.slice(history.findLastIndex((each) => each.sent_at <= this.#seenAt) + 1)) {
      this.#seenAt = message.sent_at;
      if (message.fresh && message.state === "active" && message.event?.selection) {
        this.selections = [...this.selections, message.label];
        this.#end(`end ${message.event.selection}`);
      } else if (message.fresh && message.timestamp > this.#trialAt) this.#evidence = message.evidence ?? {};
    }
    return this.selections.length > before;
  }

  #end(text) {
    this.#mark(text);
    this.#trialAt = Infinity;
  }

  /** In order, and without waiting. Stimuli whose markers are lost would mislead the model, so they stop. */
  #mark(text, time = this.frames.stamp) {
    this.#waiting.push({ text, time });
    this.#sending = this.#sending.then(async () => {
      const markers = this.#waiting.splice(0, MOST_MARKERS);
      try {
        if (markers.length) await call("POST", at`/pipelines/${this.name}/markers`, { markers }, TIMEOUT_MS);
      } catch (error) {
        this.#failure ??= error;
        this.stop();
      }
    });
  }
}

/** A patch that leaves nothing of a pipeline's earlier markers. */
export const markersOf = (stream) => ({
  source: { name: stream, type: null, source_id: null, channel: null },
  channel: null,
  cues: null,
});
