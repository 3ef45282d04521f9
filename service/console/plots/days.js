// Bars by day, stacked. A day without a value leaves a gap.

import { html } from "../core/ui.js";
import { short } from "../core/words.js";

const INKS = ["accent", "warm", "good", "warn", "bad", "faint", "muted"];
const DAY_MS = 86_400_000;

export const dayText = (day) => new Date(`${day}T12:00`).toLocaleDateString(undefined, { dateStyle: "medium" });

/** The largest few, and then the others as one. `series` holds [name, a value for each day]. */
function fewest(series) {
  if (series.length <= INKS.length) return series;
  const total = ([, values]) => values.reduce((sum, value) => sum + value, 0);
  const ranked = series.toSorted((one, other) => total(other) - total(one));
  const others = ranked.slice(INKS.length - 1);
  const summed = series[0][1].map((_, day) => others.reduce((sum, [, values]) => sum + values[day], 0));
  return [...ranked.slice(0, INKS.length - 1), ["Others", summed]];
}

/** `days` has each value's date, and the plot runs from `first` to `last`. `mark` is a level to draw. */
export function Days({ label, days, first, last, series, unit = "", least = 0, mark }) {
  const shown = fewest(series);
  const placeOf = (day) => Math.round((new Date(day) - new Date(first)) / DAY_MS);
  const below = (day, count) => shown.slice(0, count).reduce((sum, [, values]) => sum + values[day], 0);
  const highest = Math.max(0, ...days.map((_, day) => below(day, shown.length)));
  if (!highest) return html`<p class="faint">None in this time.</p>`;
  const [most, width] = [Math.max(highest, least), placeOf(last) + 1];
  const bars = ([, values], place) => {
    const bar = (value, day) => `M${placeOf(days[day]) + 0.1} ${1 - below(day, place) / most}h.8v${-value / most}h-.8z`;
    return html`<path d=${values.map(bar).join("")} style=${{ fill: `var(--${INKS[place]})` }} />`;
  };
  const tip = (day, place) => html`
    <rect x=${placeOf(day)} width="1" height="1">
      <title>${[day, ...shown.map(([name, values]) => `${name}: ${short(values[place])} ${unit}`)].join("\n")}</title>
    </rect>`;
  return html`
    <div class="days">
      <div class="ends up"><small>${short(most)} ${unit}</small><small>0</small></div>
      <svg viewBox="0 0 ${width} 1" preserveAspectRatio="none" role="img" aria-label="${label} by day">
        ${shown.map(bars)}
        ${mark && html`<path class="mark" d="M0 ${1 - mark / most}H${width}" />`}
        ${days.map(tip)}
      </svg>
      <div class="ends"><small>${dayText(first)}</small><small>${dayText(last)}</small></div>
    </div>
    ${shown.length > 1 && html`<div class="legend">${shown.map(([name], place) => html`<span><i style=${{ borderTop: `8px solid var(--${INKS[place]})` }} />${name}</span>`)}</div>`}`;
}
