// Scrolling traces. They are written pixel by pixel: 256 paths a frame would take a whole core.

import { useFrames, useRef } from "../core/hooks.js";
import { html } from "../core/ui.js";
import { quantile } from "../core/words.js";
import { colour, rgb, surface } from "./canvas.js";

export const TRACE_S = 6;
const MOST_LABELS = 32;
const MOST_LINES = 64;
const SHADES = 32;
const SHRINK_AFTER_MS = 8000;
export const RANGES = [0.001, 0.01, 0.1, 1, 10, 100, 1000, 1e4, 1e5, 1e6].flatMap((ten) => [ten, 2 * ten, 5 * ten]);

/** The last `TRACE_S` of each channel's lowest and highest values, oldest first. NaN is a gap. */
export class Envelope {
  channels = [];
  unit = "";
  version = 0;
  heardAt = -Infinity;
  #next = 0;
  #range = 0;
  #fittedAt = 0;

  /** Takes a frame of /signal, or one of /cleaned with its `before` or `after`. */
  add(frame, edges = frame) {
    const points = Math.ceil((TRACE_S * frame.rate) / frame.samples_per_point);
    const missed = (frame.sample - this.#next) / frame.samples_per_point;
    const hasMoved = frame.channels.some((name, row) => name !== this.channels[row]);
    if (points !== this.points || missed < 0 || frame.channels.length !== this.channels.length || hasMoved) {
      this.points = points;
      this.channels = frame.channels;
      [this.low, this.high] = [0, 1].map(() => frame.channels.map(() => new Float64Array(points).fill(NaN)));
    }
    const added = edges.low[0].length;
    const shift = Math.min(added + Math.max(Math.round(missed), 0), points);
    for (const edge of ["low", "high"]) {
      this[edge].forEach((own, row) => {
        own.copyWithin(0, shift).fill(NaN, points - shift);
        edges[edge][row].forEach((value, index) => (own[points - added + index] = value ?? NaN));
      });
    }
    this.#next = frame.sample + added * frame.samples_per_point;
    this.unit = frame.unit;
    this.heardAt = performance.now();
    this.version++;
  }

  /** From a channel's lowest to its highest value, over the last `seconds`. NaN if it has none. */
  swing(row, seconds = TRACE_S) {
    let [lowest, highest] = [Infinity, -Infinity];
    for (let index = Math.floor(this.points * (1 - seconds / TRACE_S)); index < this.points; index++) {
      if (this.low[row][index] < lowest) lowest = this.low[row][index];
      if (this.high[row][index] > highest) highest = this.high[row][index];
    }
    return highest >= lowest ? highest - lowest : NaN;
  }

  /** A row's height that suits most channels. It shrinks late, so that rest and effort share one scale. */
  fittingRange() {
    const swings = this.channels.map((_, row) => this.swing(row)).filter((swing) => swing > 0);
    const wanted = swings.length ? (RANGES.find((range) => range >= quantile(swings, 0.75)) ?? RANGES.at(-1)) : 100;
    if (wanted >= this.#range || performance.now() - this.#fittedAt > SHRINK_AFTER_MS) {
      [this.#range, this.#fittedAt] = [wanted, performance.now()];
    }
    return this.#range;
  }
}

/** Pixels from the background's colour to `name`'s. */
function shadesOf(name) {
  const [from, to] = [rgb("surface"), rgb(name)];
  const mixed = (_, step) => [...from.map((part, place) => part + ((to[place] - part) * step) / (SHADES - 1)), 255];
  return new Uint32Array(Uint8Array.from(Array.from({ length: SHADES }, mixed).flat()).buffer);
}

function centreOf(low, high) {
  let sum = 0,
    valid = 0;
  for (let index = 0; index < low.length; index++) {
    const both = low[index] + high[index];
    if (both === both) ((sum += both), valid++);
  }
  return sum / valid / 2;
}

function drawRow(pixels, width, top, bottom, low, high, range, ink) {
  const centre = centreOf(low, high),
    middle = (top + bottom) / 2,
    scale = (bottom - top + 1) / range;
  const step = (low.length - 1) / width;
  let lastUpper = NaN,
    lastLower = NaN;
  for (let x = 0; x < width; x++) {
    const first = Math.floor(x * step),
      share = x * step - first;
    let least = low[first] + (low[first + 1] - low[first]) * share;
    let most = high[first] + (high[first + 1] - high[first]) * share;
    // Every point that the column covers counts, so that no spike is lost.
    for (let index = first + 1; index <= (x + 1) * step; index++) {
      least = Math.min(least, low[index]);
      most = Math.max(most, high[index]);
    }
    const upper = Math.min(Math.max(Math.round(middle - (most - centre) * scale), top), bottom);
    const lower = Math.min(Math.max(Math.round(middle - (least - centre) * scale), top), bottom);
    const end = lastUpper > lower ? lastUpper : lower;
    for (let y = lastLower < upper ? lastLower : upper; y <= end; y++) pixels[y * width + x] = ink;
    ((lastUpper = upper), (lastLower = lower));
  }
}

/** For rows too thin for a line: the further a point reaches from the channel's centre, the stronger its shade. */
function shadeRow(pixels, width, top, next, low, high, range, shades) {
  const centre = centreOf(low, high),
    line = pixels.subarray(top * width, (top + 1) * width);
  for (let index = 0; index < low.length; index++) {
    const reach = Math.max(high[index] - centre, centre - low[index]) / (range / 2);
    if (!(reach >= 0)) continue;
    const [from, to] = [Math.floor((index * width) / low.length), Math.floor(((index + 1) * width) / low.length)];
    line.fill(shades[Math.round(Math.sqrt(Math.min(reach, 1)) * (SHADES - 1))], from, to);
  }
  for (let y = top + 1; y < next; y++) pixels.set(line, y * width);
}

function draw(canvas, kept, { envelope, rows, range, faulty }) {
  const { context, width, height } = surface(canvas);
  if (kept.image?.width !== width || kept.image.height !== height) kept.image = context.createImageData(width, height);
  if (kept.ink !== colour("trace")) [kept.ink, kept.shades] = [colour("trace"), ["grid", "trace", "bad"].map(shadesOf)];
  const [grid, good, bad] = kept.shades;
  const pixels = new Uint32Array(kept.image.data.buffer).fill(grid[0]);
  for (let second = 1; second < TRACE_S; second++) {
    for (let place = Math.round((width * second) / TRACE_S); place < pixels.length; place += width)
      pixels[place] = grid.at(-1);
  }
  rows.forEach((row, place) => {
    if (row >= envelope.channels.length) return;
    const [top, next] = [place, place + 1].map((edge) => Math.floor((height * edge) / rows.length));
    const shades = faulty?.has(envelope.channels[row]) ? bad : good,
      [low, high] = [envelope.low[row], envelope.high[row]];
    if (rows.length > MOST_LINES) shadeRow(pixels, width, top, next, low, high, range, shades);
    else drawRow(pixels, width, top, Math.max(next - 2, top), low, high, range, shades.at(-1));
  });
  context.putImageData(kept.image, 0, 0);
}

/** `rows` are the channels to show, `range` is a row's height in the signal's unit, and `faulty` has names. */
export function Traces(props) {
  const { envelope, rows, range, faulty, label } = props;
  const canvas = useRef();
  const kept = useRef({}).current;
  useFrames(40, () => {
    const key = [envelope.version, rows[0], rows.length, range, colour("trace"), canvas.current.clientWidth].join();
    if (key !== kept.key) draw(canvas.current, kept, props);
    kept.key = key;
  });
  const every = Math.ceil(rows.length / MOST_LABELS);
  const names = rows.filter((_, place) => place % every === 0).map((row) => envelope.channels[row]);
  const nameTag = (name) =>
    html`<span title=${name} style=${{ height: `${(100 * every) / rows.length}%` }}><span>${faulty?.has(name) ? "✕ " : ""}${name}</span></span>`;
  return html`
    <div class="lanes" style=${{ "--lanes": names.length }}>
      <div class="names">${names.map(nameTag)}</div>
      <canvas ref=${canvas} role="img" aria-label=${label} />
      <div class="axis"><span>−${TRACE_S} s</span>${rows.length > MOST_LINES && html`<span>A stronger shade is a larger signal.</span>`}<span>now</span></div>
    </div>`;
}
