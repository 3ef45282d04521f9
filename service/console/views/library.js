// Library: the stored models and recordings.

import { at, call, download, upload } from "../core/api.js";
import { useAction, usePoll, useRef, useState } from "../core/hooks.js";
import { freeName } from "../core/pipelines.js";
import { Badge, Button, Delete, Empty, Notice, Panel, Pending, Progress, Table, html } from "../core/ui.js";
import { size, unitText } from "../core/words.js";
import { Jobs } from "./jobs.js";

const MODEL_SUFFIX = ".safetensors";
const RECORDING_SUFFIXES = ".npz,.edf,.bdf,.gdf,.xdf,.mat,.csv,.tsv,.txt";

/** A file gets a name of its own, so that it never replaces another. */
function Upload({ what, accept, keepsSuffix }) {
  const input = useRef();
  const [share, setShare] = useState(0);
  const [run, isBusy] = useAction();
  async function send(files) {
    for (const file of files) {
      const [, stem, suffix = ""] = file.name.match(/^(.*?)(\.[^.]*)?$/s);
      const ending = keepsSuffix ? suffix : "";
      const taken = (await call("GET", `/${what}s`)).map(({ name }) => name).filter((name) => name.endsWith(ending));
      const name =
        freeName(
          stem,
          taken.map((name) => name.slice(0, name.length - ending.length)),
        ) + ending;
      await upload(`/${what}s${at`/${name}`}`, file, setShare).finally(() => setShare(0));
    }
  }
  function onChange({ target }) {
    const files = [...target.files];
    target.value = "";
    run(() => send(files));
  }
  return html`
    ${isBusy && html`<${Progress} label="Uploading" share=${share} />`}
    <input type="file" ref=${input} hidden multiple accept=${accept} aria-label="File of a ${what}" onChange=${onChange} />
    <button type="button" disabled=${isBusy} onClick=${() => input.current.click()}>Upload a ${what}</button>`;
}

const Actions = ({ what, name, file, isInUse }) => html`
  <td>
    <div class="row end">
      <${Button} aria-label="Download ${name}" work=${() => download(`/${what}s${at`/${name}`}/file`, file)}>Download<//>
      ${!isInUse && html`<${Delete} what=${name} work=${() => call("DELETE", `/${what}s${at`/${name}`}`)} />`}
    </div>
  </td>`;

function Models({ poll, pipelines }) {
  if (!poll.value) return html`<${Pending} poll=${poll} what="Loading the models" />`;
  if (!poll.value.length)
    return html`<${Empty} title="No model yet"><p>Calibrate, train on a recording, or upload one.</p><//>`;
  return html`
    <${Table} headings=${["Name", "Classes or controls", "Input", "Id", "Used by", ""]}>
      ${poll.value.map((model) => {
        const users = pipelines.filter((pipeline) => pipeline.model === model.name).map((pipeline) => pipeline.name);
        return html`
          <tr key=${model.name}>
            <th scope="row">${model.name}</th>
            <td>${(model.classes.length ? model.classes : Object.keys(model.controls)).join(", ")}</td>
            <td>${model.channels.length} × ${model.rate} Hz, ${unitText(model.unit)}</td>
            <td><code>${model.model_id.slice(0, 8)}</code></td><td>${users.join(", ") || "–"}</td>
            <${Actions} what="model" name=${model.name} file=${model.name + MODEL_SUFFIX} isInUse=${users.length > 0} />
          </tr>`;
      })}
    <//>`;
}

function Recordings({ poll }) {
  if (!poll.value) return html`<${Pending} poll=${poll} what="Loading the recordings" />`;
  if (!poll.value.length)
    return html`<${Empty} title="No recording yet"><p>Each calibration makes one. You can also upload your own.</p><//>`;
  const states = { stored: ["good", "Stored"], recording: ["warn", "Recording"], failed: ["bad", "Failed"] };
  return html`
    <${Table} headings=${["Name", "Size", "State", ""]}>
      ${poll.value.map(
        ({ name, bytes, state, problem }) => html`
        <tr key=${name}>
          <th scope="row">${name}</th><td>${size(bytes)}</td>
          <td><${Badge} tone=${states[state][0]}>${states[state][1]}<//>${problem && html`<small>${problem}</small>`}</td>
          ${
            state === "recording"
              ? html`<td><div class="row end"><${Button} work=${() => call("POST", at`/recordings/${name}/stop`)}>Stop<//></div></td>`
              : html`<${Actions} what="recording" name=${name} file=${name} />`
          }
        </tr>`,
      )}
    <//>`;
}

export function Library({ pipelines }) {
  const models = usePoll("/models", 2000);
  const recordings = usePoll("/recordings", 2000);
  const damaged = Object.values(usePoll("/status", 10_000).value?.damaged ?? {}).flatMap(Object.entries);
  return html`
    ${damaged.map(([name, problem]) => html`<${Notice} tone="bad">The stored file of "${name}" didn't load. ${problem}<//>`)}
    <${Panel} title="Models" tools=${html`<${Upload} what="model" accept=${MODEL_SUFFIX} />`}>
      <${Models} poll=${models} pipelines=${pipelines} />
    <//>
    <${Panel} title="Recordings" tools=${html`<${Upload} what="recording" accept=${RECORDING_SUFFIXES} keepsSuffix />`}>
      <${Recordings} poll=${recordings} />
    <//>
    <${Jobs} models=${models.value ?? []} recordings=${(recordings.value ?? []).filter(({ state }) => state !== "recording")} />`;
}
