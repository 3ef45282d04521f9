// The library's jobs: what each was asked, how it stands, and what to do next.

import { at, call, download } from "../core/api.js";
import { useState } from "../core/hooks.js";
import { isUnfinished } from "../core/jobs.js";
import { link } from "../core/pipelines.js";
import { Badge, Button, Empty, Panel, Pending, Progress, html } from "../core/ui.js";
import { moment, titled } from "../core/words.js";
import { JobForm, KINDS, useFillIn } from "./job-form.js";
import { Outcome } from "./outcome.js";
import { readingOf } from "./reading.js";
import { REPORT, Report } from "./report.js";

const STATES = {
  done: ["good", "Done"],
  failed: ["bad", "Failed"],
  cancelled: ["off", "Cancelled"],
  queued: ["quiet", "Queued"],
  running: ["quiet", "Running"],
};

function factsOf({ request: { recordings, recipe, read }, created_at: created, ended_at: ended }) {
  const seconds = Math.ceil((new Date(ended) - new Date(created)) / 1000);
  return [
    recordings && `On ${recordings.join(", ")}`,
    recipe && `Recipe: ${typeof recipe === "string" ? recipe : "its own"}`,
    recordings && !read?.reps && "Repetitions: all",
    ...readingOf(read),
    moment(created) + (ended ? `, took ${seconds} s` : ""),
  ].filter(Boolean);
}

function NextSteps({ job: { kind, state, request, result }, pipeline }) {
  const fillIn = useFillIn();
  const fitsForm = kind in KINDS && request.recordings.length === 1 && typeof request.recipe !== "object";
  const step = (text, changes) =>
    fitsForm && html`<button type="button" onClick=${() => fillIn({ ...request, ...changes })}>${text}</button>`;
  if (state === "failed") return step("Change and try again");
  if (state !== "done" || kind !== "train") return null;
  return html`
    ${step("Cross-validate", { kind: "cross_validate" })}
    ${step("Evaluate", { kind: "evaluate", model: result.name, read: { ...request.read, reps: null } })}
    <a class="button" href=${pipeline ? link("run", pipeline.name) : link("connect")}>${pipeline ? "Swap it in under Run" : "Connect an amplifier"}</a>`;
}

function Job({ job, pipeline }) {
  const { id, kind, state, request, result, files } = job;
  const [isOpen, setOpen] = useState(false);
  const subject = result?.name ?? request.model ?? (typeof request.recipe === "string" ? request.recipe : "");
  const title = `${KINDS[kind] ?? titled(kind.replace("_", " "))} ${subject}`;
  return html`
    <article class="job" aria-label=${title} tabindex="-1">
      <div class="row"><h3>${title}</h3><${Badge} tone=${STATES[state][0]}>${STATES[state][1]}<//></div>
      <small>${factsOf(job).join(" · ")}</small>
      ${state === "running" && html`<${Progress} label="Progress" share=${job.progress} step=${job.step} />`}
      <${Outcome} job=${job} />
      <div class="row">
        ${isUnfinished(job) && html`<${Button} work=${() => call("DELETE", at`/jobs/${id}`)}>Cancel<//>`}
        ${files.includes(REPORT) && html`<button type="button" aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}>${isOpen ? "Hide" : "Show"} the report</button>`}
        ${files.map((file) => html`<${Button} work=${() => download(at`/jobs/${id}/files/${file}`, file)}>Download ${file}<//>`)}
        <${NextSteps} job=${job} pipeline=${pipeline} />
      </div>
      ${isOpen && html`<${Report} job=${job} />`}
    </article>`;
}

export function Jobs({ poll, pipeline, models, recordings, taken }) {
  // A table of events is read with the signal that it is named after.
  const signals = recordings.filter(({ name, state }) => state !== "recording" && !name.endsWith("_events.tsv"));
  return html`
    <${Panel} title="Jobs">
      ${signals.length > 0 && html`<${JobForm} models=${models} recordings=${signals} taken=${taken} />`}
      ${!poll.value && html`<${Pending} poll=${poll} what="Loading the jobs" />`}
      ${poll.value?.length === 0 && html`<${Empty} title="No job yet"><p>Training and evaluation show up here, with their reports.</p><//>`}
      ${poll.value?.toReversed().map((job) => html`<${Job} key=${job.id} job=${job} pipeline=${pipeline} />`)}
    <//>`;
}
