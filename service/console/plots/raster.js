// The recent firings, with a lane for each motor unit.

import { useFrames, useRef } from "../core/hooks.js";
import { html } from "../core/ui.js";
import { colour, surface } from "./canvas.js";

const SPAN_S = 5;

function draw(canvas, feed, units, rate) {
  const { context, width, height, density } = surface(canvas);
  const fill = (ink, ...box) => ((context.fillStyle = colour(ink)), context.fillRect(...box));
  const [now, pitch] = [feed.now, height / units.length];
  const lanes = new Map(units.map(({ name }, place) => [name, place]));
  fill("surface", 0, 0, width, height);
  units.forEach((_, place) => fill("grid", 0, Math.round((place + 1) * pitch) - density, width, density));
  context.fillStyle = colour("accent");
  let drawn = 0;
  for (const { firings, sample, timestamp } of feed.history) {
    if (timestamp < now - SPAN_S) continue;
    for (const name in firings) {
      for (const at of lanes.has(name) ? firings[name] : []) {
        const x = Math.round(width * (1 + (timestamp - (sample - at) / rate - now) / SPAN_S));
        context.fillRect(x, (lanes.get(name) + 0.15) * pitch, 1.5 * density, 0.7 * pitch);
        drawn++;
      }
    }
  }
  canvas.dataset.firings = drawn;
}

export function Raster({ units, feed, rate }) {
  const canvas = useRef();
  useFrames(40, () => draw(canvas.current, feed, units, rate));
  return html`
    <div class="lanes timeline raster">
      <div class="names">
        ${units.map(({ name, state }) => html`<span>${name}${state === "lost" && " (lost)"}</span>`)}
      </div>
      <canvas ref=${canvas} role="img" aria-label="The firings of the last ${SPAN_S} seconds" />
      <div class="axis"><span>−${SPAN_S} s</span><span>Each mark is one firing.</span><span>now</span></div>
    </div>`;
}
