// The choice of channels and scale for traces.

import { useState, useTicker } from "../core/hooks.js";
import { Select, html } from "../core/ui.js";
import { short, unitText } from "../core/words.js";
import { RANGES } from "../plots/traces.js";

const PAGE = 16;
const STALE_MS = 1000;

/** Also renders the view again twice a second. `isFlowing` is false while the traces would be old. */
export function useTraceTools(envelope) {
  const [page, setPage] = useState(null);
  const [fixed, setFixed] = useState(null);
  useTicker(500);
  const { channels } = envelope;
  const all = channels.map((_, row) => row);
  const starts = all.filter((row) => row % PAGE === 0);
  const first = starts.includes(page) ? page : null;
  const fitting = envelope.fittingRange();
  const text = (range) => `${short(range)} ${unitText(envelope.unit)} a row`;
  const pages = starts.map((start) => [start, `${channels[start]} to ${channels.slice(start, start + PAGE).at(-1)}`]);
  return {
    rows: first === null ? all : all.slice(first, first + PAGE),
    range: fixed ?? fitting,
    isFlowing: performance.now() - envelope.heardAt < STALE_MS,
    tools: html`
      ${
        pages.length > 1 &&
        html`
        <${Select} aria-label="Channels shown" options=${[[null, `All ${channels.length} channels`], ...pages]} value=${first} onChoose=${setPage} />`
      }
      <${Select} aria-label="Scale" value=${fixed} onChoose=${setFixed}
        options=${[[null, `Auto: ${text(fitting)}`], ...RANGES.map((range) => [range, text(range)])]} />`,
  };
}
