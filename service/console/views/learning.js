// Learning from use: its switch, the wearer's feedback, and the way back to the calibration.

import { at, call } from "../core/api.js";
import { attempt, usePoll } from "../core/hooks.js";
import { isUnfinished } from "../core/jobs.js";
import { gesturesOf } from "../core/joints.js";
import { edit } from "../core/pipelines.js";
import { Button, Notice, Panel, Progress, Tick, html } from "../core/ui.js";
import { count, moment } from "../core/words.js";

function Update({ job }) {
  if (isUnfinished(job)) return html`<${Progress} label="Updating" share=${job.progress} step="Updating" />`;
  if (job.state !== "done") return html`<${Notice} tone="bad">${job.problem ?? "It was cancelled."}<//>`;
  const { swapped, not_swapped_because } = job.result;
  return swapped
    ? html`<${Notice} tone="good">Learned, on ${moment(job.ended_at)}.<//>`
    : html`<${Notice} tone="quiet">Nothing changed on ${moment(job.ended_at)}. ${not_swapped_because}<//>`;
}

export function Learning({ pipeline: { name, learning, calibrated_model: calibrated }, model }) {
  const jobs = usePoll(learning && "/jobs", 1000).value ?? [];
  const job = jobs.findLast(({ kind, request }) => kind === "learn" && request.pipeline === name);
  const tell = (meant) => call("POST", at`/pipelines/${name}/feedback`, { meant });
  const feedback = html`
    <div><${Button} work=${() => tell(null)}>That was wrong<//></div>
    <div class="row" role="group" aria-label="I meant">
      <span class="faint">I meant</span>
      ${gesturesOf(model).map((each) => html`<${Button} key=${each} aria-label="I meant ${each}" work=${() => tell(each)}>${each}<//>`)}
    </div>
    ${job && html`<${Update} job=${job} />`}`;
  return html`
    <${Panel} title="Learning from use">
      <${Tick} checked=${learning !== null} onTick=${(isOn) => attempt(() => edit(name, { learning: isOn ? {} : null }))}>
        Keep the model current
      <//>
      <small>Each update is checked first. This stores a few minutes of the wearer's signal in the model.</small>
      ${learning && feedback}
      ${model.updates_from_use > 0 && html`<small>${count(model.updates_from_use, "update")} since the calibration.</small>`}
      ${calibrated && html`<div><${Button} work=${() => call("POST", at`/pipelines/${name}/unlearn`)}>Back to the calibration<//></div>`}
    <//>`;
}
