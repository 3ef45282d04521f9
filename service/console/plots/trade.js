// The trade between false starts and missed gestures, with a point for each caution that was measured.

import { html } from "../core/ui.js";
import { percent, short } from "../core/words.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [48, 290, 22, 140];

/** `caution` marks the nearest point. */
export function Trade({ trade, caution }) {
  const mostStarts = Math.max(...trade.map((point) => point.false_starts_per_hour), 10);
  const mostMissed = Math.max(...trade.map((point) => point.missed_share), 0.1);
  const x = (point) => LEFT + ((RIGHT - LEFT) * point.false_starts_per_hour) / mostStarts;
  const y = (point) => BOTTOM - ((BOTTOM - TOP) * point.missed_share) / mostMissed;
  const away = (point) => Math.abs(point.caution - caution);
  const now = trade.reduce((best, point) => (away(point) < away(best) ? point : best));
  const words = (point) =>
    `At a caution of ${percent(point.caution)}: ${short(point.false_starts_per_hour)} false starts an hour, and ${percent(point.missed_share)} of gestures missed.`;
  return html`
    <svg class="trade" viewBox="0 0 320 175" role="img" aria-label="False starts against missed gestures">
      <path class="axis" d="M${LEFT} ${TOP}V${BOTTOM}H${RIGHT}" />
      <text x=${LEFT - 8} y=${TOP + 4} text-anchor="end">${percent(mostMissed)}</text>
      <text x=${LEFT - 8} y=${BOTTOM + 14} text-anchor="end">0</text>
      <text x=${RIGHT} y=${BOTTOM + 14} text-anchor="middle">${short(mostStarts)}</text>
      <text x=${LEFT} y=${TOP - 12}>Gestures missed</text>
      <text x=${(LEFT + RIGHT) / 2} y=${BOTTOM + 28} text-anchor="middle">False starts an hour</text>
      <polyline points=${trade.map((point) => `${x(point)},${y(point)}`).join(" ")} />
      ${trade.map((point) => html`<circle cx=${x(point)} cy=${y(point)} r="3"><title>${words(point)}</title></circle>`)}
      <circle class="now" cx=${x(now)} cy=${y(now)} r="7" />
    </svg>
    <small>${words(now)}</small>`;
}
