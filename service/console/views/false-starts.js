// What a wearer can do about false starts while the pipeline runs.

import { at, call } from "../core/api.js";
import { usePoll } from "../core/hooks.js";
import { isUnfinished, scoreOf } from "../core/jobs.js";
import { link } from "../core/pipelines.js";
import { Button, Notice, Notices, Panel, Progress, html } from "../core/ui.js";
import { Trade } from "../plots/trade.js";

function Lesson({ job, pipeline }) {
  if (isUnfinished(job)) return html`<${Progress} label="Learning" share=${job.progress} step="Learning" />`;
  if (job.state !== "done") return html`<${Notice} tone="bad">${job.problem ?? "It was cancelled."}<//>`;
  const { model_id, old_model_id, swapped, not_swapped_because, warnings } = job.result;
  if (model_id === pipeline.model_id) return html`<${Notice} tone="good">Learned: that was no command.<//>`;
  return (
    old_model_id === pipeline.model_id && !swapped && html`<${Notices} texts=${[not_swapped_because, ...warnings]} />`
  );
}

export function FalseStarts({ pipeline, model }) {
  const jobs = usePoll("/jobs", 1000).value ?? [];
  const lesson = jobs.findLast(
    ({ kind, request }) => kind === "adapt" && request.pipeline === pipeline.name && !request.recordings.length,
  );
  const trade = scoreOf(model, jobs)?.trade ?? [];
  return html`
    <${Panel} title="False starts">
      ${trade.length > 0 && html`<${Trade} trade=${trade} caution=${pipeline.policy.caution} />`}
      <div>
        <${Button} isHeld=${isUnfinished(lesson)} work=${() => call("POST", at`/pipelines/${pipeline.name}/not-a-command`)}>That wasn't a command<//>
      </div>
      ${lesson && html`<${Lesson} job=${lesson} pipeline=${pipeline} />`}
      <small>The model learns to refuse the movement behind the last command. You can also <a href=${link("calibrate", pipeline.name)}>teach it a whole activity</a>.</small>
    <//>`;
}
