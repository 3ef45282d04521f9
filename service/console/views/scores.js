// The scores of Practise: the latest run target by target, and the earlier ones.

import { Badge, Figures, Notice, Table, html } from "../core/ui.js";
import { moment, percent } from "../core/words.js";
import { TARGETS, scoreOf } from "./reach.js";

/** Only a whole run has a completion rate: one that is stopped after its first success would have 100 %. */
function figuresOf({ results }) {
  const { completion, seconds, efficiency } = scoreOf(results);
  const reached = results.filter((result) => result.isReached).length;
  return [
    ["Completion", results.length === TARGETS ? percent(completion) : `${reached} of ${TARGETS}`],
    ["Mean time", reached ? `${seconds.toFixed(1)} s` : "–"],
    ["Path efficiency", reached ? percent(efficiency) : "–"],
  ];
}

const targetRow = ({ isReached, seconds, efficiency, overshoots }, number) => html`
  <tr>
    <th scope="row">${number + 1}</th>
    <td><${Badge} tone=${isReached ? "good" : "bad"}>${isReached ? "Reached" : "Missed"}<//></td>
    <td>${seconds.toFixed(1)} s</td><td>${isReached ? percent(efficiency) : "–"}</td><td>${overshoots}</td>
  </tr>`;

const runRow = (run) => html`
  <tr>
    <th scope="row">${moment(run.startedAt)}<small>${run.model}${run.results.length < TARGETS && ", stopped early"}</small></th>
    ${figuresOf(run).map(([, value]) => html`<td>${value}</td>`)}
  </tr>`;

/** `runs` has the newest first, and `isOn` says whether that one is under way. */
export function Scores({ runs: [run, ...earlier], isOn }) {
  if (!run) return html`<p class="faint">No run yet.</p>`;
  const { results } = run;
  return html`
    <small>${moment(run.startedAt)}, with ${run.model}</small>
    <${Figures} items=${figuresOf(run)} />
    ${!isOn && results.length < TARGETS && html`<${Notice}>Stopped after ${results.length} of ${TARGETS} targets, so it can't be compared with a whole run.<//>`}
    ${results.length > 0 && html`<${Table} headings=${["Target", "Outcome", "Time", "Path", "Overshoots"]}>${results.map(targetRow)}<//>`}
    ${earlier.length > 0 && html`<h3>Earlier runs</h3><${Table} headings=${["Run", "Completion", "Mean time", "Path"]}>${earlier.map(runRow)}<//>`}`;
}
