// A target to follow: the effort that the cues ask for moves past, beside the wearer's own.

import { at } from "../core/api.js";
import { useRef, useSocket } from "../core/hooks.js";
import { html } from "../core/ui.js";

const [BEFORE_S, AHEAD_S] = [3, 6];
const SMOOTHING = 0.25;

/** The mean step from one point of a frame to the next, and within each, which no offset affects. */
function sizeOf({ low, high }) {
  const steps = high.flatMap((own, channel) =>
    own
      .slice(1)
      .map((value, place) => Math.abs(value - low[channel][place]) + Math.abs(own[place] - low[channel][place + 1])),
  );
  return steps.reduce((sum, step) => sum + step, 0) / steps.length;
}

/** The wearer's effort is scaled by their rest, and by their latest full effort in the same movement. */
export function Target({ pipeline, cues, rest, reaction_s, feed }) {
  const own = useRef({ size: 0, trail: [], means: new Map() }).current;
  const showing = () => cues.find((cue) => cue.start <= feed.now && feed.now < cue.stop && cue.state !== "discarded");
  useSocket(at`/pipelines/${pipeline}/signal`, (frame) => {
    const [size, cue, now] = [sizeOf(frame), showing(), feed.now];
    if (!Number.isFinite(size)) return;
    own.size += SMOOTHING * (size - own.size);
    if (cue && now > cue.start + reaction_s && (cue.label === rest || cue.level === 1)) {
      const key = cue.level ?? 0;
      const old = own.means.get(key)?.cue === cue.cue ? own.means.get(key) : { sum: 0, count: 0 };
      own.means.set(key, { cue: cue.cue, sum: old.sum + size, count: old.count + 1 });
    }
    const [quiet, full] = [0, 1].map((key) => own.means.get(key)?.sum / own.means.get(key)?.count);
    const share = full > quiet ? Math.min(Math.max((own.size - quiet) / (full - quiet), 0), 1.15) : 0;
    own.trail = [...own.trail.filter(([time]) => time > now - BEFORE_S), [now, share]];
  });
  const now = feed.now;
  const point = (time, share) => `${(100 * (time - now)).toFixed(1)},${(-200 * share).toFixed(1)}`;
  const near = cues.filter(
    (cue) => cue.state !== "discarded" && cue.stop > now - BEFORE_S && cue.start < now + AHEAD_S,
  );
  const wanted = near.flatMap(({ start, stop, level }) => [point(start, level ?? 0), point(stop, level ?? 0)]);
  return html`
    <svg class="following" viewBox="${-100 * BEFORE_S} -250 ${100 * (BEFORE_S + AHEAD_S)} 270" role="img" aria-label="The target, and your effort">
      <polyline class="wanted" points=${wanted.join(" ")} />
      <polyline class="made" points=${own.trail.map((each) => point(...each)).join(" ")} />
      <circle cx="0" cy=${-200 * (own.trail.at(-1)?.[1] ?? 0)} r="11" />
    </svg>`;
}
