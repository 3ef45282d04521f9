// The recent decisions, with a lane for each class or control, and one for the state.

import { HISTORY_S } from "../core/feed.js";
import { useFrames, useRef } from "../core/hooks.js";
import { html } from "../core/ui.js";
import { colour, surface } from "./canvas.js";

const STOPPED = ["no_signal", "bad_signal", "disarmed"];

/** Where a value lies in a control's range, from 0 to 1. */
export const shareOf = (value, [low, high]) => Math.min(Math.max((value - low) / (high - low), 0), 1);

function lanesOf({ classes, controls }) {
  const named = classes.map((name) => ({
    name,
    span: (message) => [0, message.probabilities[name] ?? 0],
    isStrong: (message) => message.state === "active" && message.label === name,
  }));
  const measured = Object.entries(controls).map(([name, { range }]) => ({
    name,
    span: ({ controls: values }) => [shareOf(0, range), shareOf(values[name] ?? 0, range)],
    isStrong: (message) => message.state === "active",
  }));
  const held = {
    name: "safe state",
    span: ({ state }) => [0, state === "active" ? 0 : STOPPED.includes(state) ? 1 : 0.4],
    isStrong: () => false,
    ink: "faint",
  };
  return [...named, ...measured, held];
}

function draw(canvas, feed, lanes) {
  const { context, width, height, density } = surface(canvas);
  const fill = (ink, ...box) => ((context.fillStyle = colour(ink)), context.fillRect(...box));
  const now = feed.now,
    pitch = height / lanes.length,
    room = pitch - 9 * density;
  const xOf = (time) => Math.round(width * (1 + (time - now) / HISTORY_S));
  fill("surface", 0, 0, width, height);
  lanes.forEach((lane, place) => {
    const base = Math.round((place + 1) * pitch - 5 * density);
    fill("grid", 0, base, width, density);
    feed.history.forEach((message, index, all) => {
      const until = Math.min(all[index + 1]?.sent_at ?? now, message.sent_at + message.valid_for_ms / 1000);
      const x = xOf(message.sent_at),
        length = xOf(until) - x,
        isStrong = lane.isStrong(message);
      const [from, to] = lane.span(message).map((share) => Math.round(base - share * room));
      if (length > 0 && from !== to) fill(lane.ink ?? (isStrong ? "accent" : "muted"), x, to, length, from - to);
      if (length > 0 && isStrong) fill("text", x, base + density, length, 3 * density);
    });
  });
}

export function Timeline({ pipeline, feed }) {
  const canvas = useRef();
  const lanes = lanesOf(pipeline);
  useFrames(100, () => draw(canvas.current, feed, lanes));
  return html`
    <div class="lanes timeline">
      <div class="names">
        ${lanes.map(({ name }) => html`<span>${name}</span>`)}
      </div>
      <canvas ref=${canvas} role="img" aria-label="The decisions of the last ${HISTORY_S} seconds" />
      <div class="axis"><span>−${HISTORY_S} s</span><span>Height is the probability or the value. Underlined is commanded.</span><span>now</span></div>
    </div>`;
}
