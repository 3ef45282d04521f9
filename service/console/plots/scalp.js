// A component's map: on a head seen from above where the channels' places are known, and else as bars.

import { useEffect, useRef } from "../core/hooks.js";
import { html } from "../core/ui.js";
import { rgb } from "./canvas.js";

const SIDE = 48;
const LEAST_PLACES = 4;

function paint(canvas, points) {
  const image = new ImageData(SIDE, SIDE);
  const [above, below] = [rgb("warm"), rgb("accent")];
  for (let pixel = 0; pixel < SIDE * SIDE; pixel++) {
    const [x, y] = [(2 * ((pixel % SIDE) + 0.5)) / SIDE - 1, 1 - (2 * (Math.floor(pixel / SIDE) + 0.5)) / SIDE];
    let sum = 0,
      total = 0;
    for (const point of points) {
      const weight = ((point.x - x) ** 2 + (point.y - y) ** 2 + 0.04) ** -3;
      sum += weight * point.value;
      total += weight;
    }
    image.data.set([...(sum > 0 ? above : below), (255 * Math.abs(sum)) / total], 4 * pixel);
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function Head({ points, revision }) {
  const canvas = useRef();
  useEffect(() => paint(canvas.current, points), [revision]);
  const peak = points.reduce((best, point) => (Math.abs(point.value) > Math.abs(best.value) ? point : best));
  return html`
    <div class="head" aria-hidden="true">
      <canvas ref=${canvas} width=${SIDE} height=${SIDE} />
      <svg viewBox="-1.2 -1.2 2.4 2.4">
        <circle r="1" /><path d="M-.16-.99L0-1.17.16-.99" />
        <circle class="peak" cx=${peak.x} cy=${-peak.y} r=".07" />
      </svg>
    </div>`;
}

export function ScalpMap({ map, places, revision }) {
  const largest = Math.max(...map.map(Math.abs)) || 1;
  const radius = Math.max(1, ...places.map((place) => (place ? 1.08 * Math.hypot(...place) : 0)));
  const points = places.flatMap((place, row) =>
    place ? [{ x: place[0] / radius, y: place[1] / radius, value: map[row] / largest }] : [],
  );
  if (points.length >= LEAST_PLACES) return html`<${Head} points=${points} revision=${revision} />`;
  const bars = map.map((value, row) => `M${row + 0.1} 0v${-value / largest}h.8V0z`).join("");
  return html`<svg class="head bars" aria-hidden="true" viewBox="0 -1 ${map.length} 2" preserveAspectRatio="none"><path d=${bars} /></svg>`;
}
