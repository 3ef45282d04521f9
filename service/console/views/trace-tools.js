// The choice of channels and scale for traces.

import { useState, useTicker } from "../core/hooks.js";
import { Empty, Select, html } from "../core/ui.js";
import { short, unitText } from "../core/words.js";
import { RANGES } from "../plots/traces.js";

const PAGE = 16;
const STALE_MS = 1000;

/** What stands in for traces that don't flow. */
export const NoTraces = ({ pipeline }) =>
  pipeline.has_signal
    ? html`<p class="loading" role="status">Waiting for the signal…</p>`
    : html`<${Empty} title="No signal"><p>${pipeline.problem}</p><//>`;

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
  const shown = [[null, `All ${channels.length} channels`], ...pages];
  return {
    rows: first === null ? all : all.slice(first, first + PAGE),
    range: fixed ?? fitting,
    isFlowing: performance.now() - envelope.heardAt < STALE_MS,
    tools: html`
      ${pages.length > 1 && html`<${Select} aria-label="Channels shown" options=${shown} value=${first} onChoose=${setPage} />`}
      <${Select} aria-label="Scale" value=${fixed} onChoose=${setFixed}
        options=${[[null, `Auto: ${text(fitting)}`], ...RANGES.map((range) => [range, text(range)])]} />`,
  };
}
