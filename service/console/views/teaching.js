// The fields of a calibration's plan that say what is taught: gestures, joints, or a change of one gesture.

import { call } from "../core/api.js";
import { disarm } from "../core/arming.js";
import { usePoll } from "../core/hooks.js";
import { isUnfinished } from "../core/jobs.js";
import { gesturesOf } from "../core/joints.js";
import { fetchModelNames, freeName } from "../core/names.js";
import { Confirm, Field, Input, Notice, Progress, Select, Tick, html } from "../core/ui.js";

const MOST_JOINTS = 4;

export const joined = (gestures, typed) => [...new Set([...gestures, typed.trim()])].filter(Boolean);

export function Gestures({ gestures, onChange, typed, setTyped }) {
  function add() {
    onChange(joined(gestures, typed));
    setTyped("");
  }
  function addOnEnter(event) {
    if (event.key !== "Enter") return;
    event.preventDefault();
    add();
  }
  const chip = (name) => html`
    <button type="button" class="chip" key=${name} aria-label="Remove ${name}" onClick=${() => onChange(gestures.filter((each) => each !== name))}>
      ${name} <span aria-hidden="true">×</span>
    </button>`;
  return html`
    <div class="row" role="group" aria-label="Gestures">
      ${gestures.map(chip)}
      <${Input} aria-label="Another gesture" placeholder="Another gesture" maxlength="64" value=${typed} onEdit=${setTyped} onKeyDown=${addOnEnter} />
      <button type="button" onClick=${add}>Add</button>
    </div>`;
}

export function Joints({ plan: { joints, hasPairs }, change }) {
  const rows = joints.length < MOST_JOINTS && joints.at(-1).some(Boolean) ? [...joints, ["", "", ""]] : joints;
  const cell = (row, column, label) => html`
    <${Input} aria-label="${label} ${row + 1}" placeholder=${label} maxlength="64" value=${rows[row][column]}
      onEdit=${(text) => change({ joints: rows.with(row, rows[row].with(column, text)) })} />`;
  return html`
    <div class="field"><span>Joints, each with the movements that drive it up and down</span>
      <div class="joints">${rows.map((_, row) => ["Joint", "Up", "Down"].map((label, column) => cell(row, column, label)))}</div>
    </div>
    <${Tick} checked=${hasPairs} onTick=${(hasPairs) => change({ hasPairs })}>Teach the combinations too, which makes them much surer<//>`;
}

function Drop({ pipeline, gesture }) {
  const jobs = usePoll("/jobs", 500).value ?? [];
  const job = jobs.findLast(({ request }) => request.pipeline === pipeline.name && request.drop?.length);
  async function drop() {
    const model = freeName(`${pipeline.name}-without-${gesture}`, await fetchModelNames());
    await disarm(pipeline.name);
    await call("POST", "/jobs", { kind: "gestures", pipeline: pipeline.name, model, drop: [gesture] });
  }
  if (isUnfinished(job)) return html`<${Progress} label="Dropping" share=${job.progress} step=${job.step} />`;
  const problem = job?.request.drop[0] === gesture && (job.problem ?? job.result?.not_swapped_because);
  const warnings = ["The pipeline is disarmed first. The present model stays in the library."];
  return html`
    ${job?.result?.model_id === pipeline.model_id && html`<${Notice} tone="good">${job.request.drop[0]} is dropped. Arm the pipeline to go on.<//>`}
    ${problem && html`<${Notice} tone="bad">${problem}<//>`}
    <div><${Confirm} yes="Drop ${gesture}" warnings=${warnings} work=${drop}>Drop it<//></div>`;
}

/** What the user has chosen, as far as it suits the model: the `action`, and its `gesture`. */
export function changeOf({ action, added, old }, model) {
  const own = gesturesOf(model);
  if (action === "add" && !model.recipe.joints) return { action, gesture: added.trim() };
  return { action: model.recipe.joints ? "redo" : action, gesture: own.includes(old) ? old : own[0] };
}

export function OneGesture({ pipeline, model, chosen, onChange }) {
  const { action, gesture } = changeOf(chosen, model);
  const actions = Object.entries(model.recipe.joints ? { redo: "Redo" } : { add: "Add", redo: "Redo", drop: "Drop" });
  return html`
    <p>The other gestures stay as they are, and needn't be made again. If the band has moved, recalibrate first.</p>
    <div class="row">
      <${Field} label="Change"><${Select} options=${actions} value=${action} onChoose=${(action) => onChange({ ...chosen, action })} /><//>
      <${Field} label="Gesture">
        ${
          action === "add"
            ? html`<${Input} required maxlength="64" value=${chosen.added} onEdit=${(added) => onChange({ ...chosen, added })} />`
            : html`<${Select} options=${gesturesOf(model)} value=${gesture} onChoose=${(old) => onChange({ ...chosen, old })} />`
        }
      <//>
    </div>
    ${action === "drop" && html`<${Drop} pipeline=${pipeline} gesture=${gesture} />`}`;
}
