// Library: the stored models and recordings.

import { at, call, download } from "../core/api.js";
import { usePoll } from "../core/hooks.js";
import { modelNames } from "../core/names.js";
import { Actions, Badge, Button, Delete, Empty, Notice, Panel, Pending, Table, html } from "../core/ui.js";
import { size, unitText } from "../core/words.js";
import { ImportForm } from "./import-form.js";
import { Jobs } from "./jobs.js";
import { MODEL_SUFFIX, UploadButton, Uploads } from "./upload.js";

const STATES = { stored: ["good", "Stored"], recording: ["warn", "Recording"], failed: ["bad", "Ended early"] };

function Model({ model, pipelines }) {
  const { name, needed_by: needs } = model;
  const path = at`/models/${name}`;
  const users = pipelines.filter((pipeline) => pipeline.model === name).map((pipeline) => pipeline.name);
  // It is forced only past warnings that the user has seen.
  const remove = () => call("DELETE", needs.length ? `${path}?force=true` : path);
  return html`
    <tr>
      <th scope="row">${name}</th>
      <td>${(model.classes.length ? model.classes : Object.keys(model.controls)).join(", ")}</td>
      <td>${model.channels.length} × ${model.rate} Hz, ${unitText(model.unit)}${model.warnings.map((text) => html`<small>${text}</small>`)}</td>
      <td><code>${model.model_id.slice(0, 8)}</code></td><td>${users.join(", ") || "–"}</td>
      <${Actions}>
        <${Button} aria-label="Back up ${name}" work=${() => download(`${path}/file`, name + MODEL_SUFFIX)}>Back up<//>
        <${Button} aria-label="Share ${name}" work=${() => download(`${path}/shareable`, `${name}-shared${MODEL_SUFFIX}`)}>Share<//>
        ${!users.length && html`<${Delete} what=${name} warnings=${needs} work=${remove} />`}
      <//>
    </tr>`;
}

function Models({ poll, pipelines }) {
  if (!poll.value) return html`<${Pending} poll=${poll} what="Loading the models" />`;
  if (!poll.value.length)
    return html`<${Empty} title="No model yet"><p>Calibrate, train on a recording, or upload one.</p><//>`;
  return html`
    <${Table} headings=${["Name", "Classes or controls", "Input", "Id", "Used by", ""]}>
      ${poll.value.map((model) => html`<${Model} key=${model.name} model=${model} pipelines=${pipelines} />`)}
    <//>
    <small><b>Back up</b> saves the whole model, with snippets of the wearer's signal. <b>Share</b> saves it without them, for other people.</small>`;
}

function Recording({ recording: { name, bytes, state, problem, needed_by: needs } }) {
  const path = at`/recordings/${name}`;
  const whenStored = html`
    <${Button} aria-label="Download ${name}" work=${() => download(`${path}/file`, name)}>Download<//>
    <${Delete} what=${name} warnings=${needs} work=${needs.length ? null : () => call("DELETE", path)} />`;
  return html`
    <tr>
      <th scope="row">${name}</th><td>${size(bytes)}</td>
      <td><${Badge} tone=${STATES[state][0]}>${STATES[state][1]}<//>${problem && html`<small>${problem}</small>`}</td>
      <${Actions}>${state === "recording" ? html`<${Button} work=${() => call("POST", `${path}/stop`)}>Stop<//>` : whenStored}<//>
    </tr>`;
}

function Recordings({ poll }) {
  if (!poll.value) return html`<${Pending} poll=${poll} what="Loading the recordings" />`;
  if (!poll.value.length)
    return html`<${Empty} title="No recording yet"><p>Each calibration makes one. You can also upload your own.</p><//>`;
  return html`
    <${Table} headings=${["Name", "Size", "State", ""]}>
      ${poll.value.map((recording) => html`<${Recording} key=${recording.name} recording=${recording} />`)}
    <//>`;
}

/** `damaged` has the problems by name, under "models" and "pipelines". */
const Damaged = ({ damaged }) =>
  Object.entries(damaged).flatMap(([kind, problems]) =>
    Object.entries(problems).map(
      ([name, problem]) => html`
      <${Notice} key="${kind}/${name}" tone="bad">
        <p>The stored file of ${kind.slice(0, -1)} "${name}" didn't load. ${problem}</p>
        <div class="row end"><${Delete} what=${name} work=${() => call("DELETE", at`/${kind}/${name}`)} /></div>
      <//>`,
    ),
  );

export function Library({ pipelines, pipeline }) {
  const models = usePoll("/models", 2000);
  const recordings = usePoll("/recordings", 2000);
  const jobs = usePoll("/jobs", 1000);
  const status = usePoll("/status", 10_000).value;
  const taken = modelNames(models.value, jobs.value, status);
  return html`
    <${Damaged} damaged=${status?.damaged ?? {}} />
    <${Panel} title="Models" tools=${html`<${UploadButton} what="model" />`}>
      <${Uploads} what="model" /><${Models} poll=${models} pipelines=${pipelines} />
      <${ImportForm} models=${models.value ?? []} taken=${taken} />
    <//>
    <${Panel} title="Recordings" tools=${html`<${UploadButton} what="recording" />`}>
      <${Uploads} what="recording" /><${Recordings} poll=${recordings} />
    <//>
    <${Jobs} poll=${jobs} pipeline=${pipeline} models=${models.value ?? []} recordings=${recordings.value ?? []}
      taken=${taken} />`;
}
