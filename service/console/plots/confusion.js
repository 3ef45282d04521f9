// A confusion matrix, as a table in which each row sums to 100 %.

import { html } from "../core/ui.js";

function cellsOf(row, truth) {
  const total = row.reduce((sum, windows) => sum + windows, 0) || 1;
  const cell = (windows, guess) => html`
    <td class=${guess === truth ? "right" : windows ? "wrong" : "none"} style=${{ "--share": windows / total }}>
      ${windows ? Math.round((100 * windows) / total) || "<1" : "0"}
    </td>`;
  return row.map(cell);
}

/** A combination's name may break after each +. */
const heading = (name) => name.split(/(?<=\+)/).map((part) => html`${part}<wbr />`);

/** A class that wasn't tried has no row, which would read as one that always failed. */
export function Confusion({ classes, confusion }) {
  return html`
    <div class="scroll">
      <table class="confusion" style=${{ "--classes": classes.length }}>
        <caption>Of each cued gesture's windows (rows), the percentage that the model took for each class.</caption>
        <thead><tr><td />${classes.map((name) => html`<th scope="col"><span>${heading(name)}</span></th>`)}</tr></thead>
        <tbody>${confusion.map((row, truth) => row.some(Boolean) && html`<tr><th scope="row">${classes[truth]}</th>${cellsOf(row, truth)}</tr>`)}</tbody>
      </table>
    </div>`;
}
