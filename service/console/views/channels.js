// The choice of a pipeline's channels and unit.

import { disarm } from "../core/arming.js";
import { useDraft, useRef } from "../core/hooks.js";
import { canCommand, edit, link, useModel } from "../core/pipelines.js";
import { Badge, Button, Field, Form, Notice, Notices, Select, Submit, Tick, html } from "../core/ui.js";
import { count, listed } from "../core/words.js";

const UNITS = [[null, "As the stream says"], "V", "mV", ["uV", "µV"], "nV", "counts"];
const NO_MODEL = { model: null, markers: null, refit: null };

/** Other channels are other inputs to the model, so nothing may be commanded until the user has looked. */
async function change(name, patch) {
  await disarm(name);
  await edit(name, patch);
}

/** What a choice of channels means for the model: whether it `canRun` on them, and a `warning`. */
function fitOf(model, labels, chosen) {
  if (!model) return { canRun: true };
  const { name, channels } = model;
  const missing = channels.filter((channel) => labels.includes(channel) && !chosen.includes(channel));
  if (chosen.length === channels.length && missing.length)
    return {
      canRun: true,
      warning: `Model "${name}" learned from ${listed(missing)}. It will take the ticked channels in their order instead.`,
    };
  if (chosen.length >= channels.length && !missing.length) return { canRun: true };
  const needs = missing.length ? listed(missing) : count(channels.length, "channel");
  return {
    canRun: false,
    warning: `Model "${name}" needs ${needs}. Tick that again, or go on without the model and calibrate a new one.`,
  };
}

function Choice({ pipeline, stream: { labels, signal_labels: current } }) {
  const { name, source } = pipeline;
  const [draft, setDraft] = useDraft(`channels-${name}-${labels}`, {});
  const { chosen = source.channels ?? current, unit = source.unit } = draft;
  const { canRun, warning } = fitOf(useModel(pipeline), labels, chosen);
  const isEdited = Object.keys(draft).length > 0;
  const dropsModel = Boolean(draft.chosen) && !canRun;
  const choose = (chosen) => setDraft({ ...draft, chosen });
  const tick = (label, on) => choose(labels.filter((each) => (each === label ? on : chosen.includes(each))));
  async function apply(button) {
    if (isEdited) {
      await change(name, { source: { unit, ...(draft.chosen && { channels: chosen }) }, ...(dropsModel && NO_MODEL) });
      setDraft({});
    }
    if (button.value === "check") location.hash = link("check", name);
  }
  return html`
    <${Form} class="stack" work=${apply}>
      <div class="row">
        <${Badge} tone=${chosen.length ? "good" : "bad"}>${chosen.length} of ${count(labels.length, "channel")}<//>
        <button type="button" onClick=${() => choose(labels)}>All</button>
        <button type="button" onClick=${() => choose([])}>None</button>
        ${isEdited && html`<span class="faint">Not applied yet.${canCommand(pipeline) && " Applying it disarms the pipeline."}</span>`}
      </div>
      <div class="choices" role="group" aria-label="Channels">
        ${labels.map((label) => html`<${Tick} checked=${chosen.includes(label)} onTick=${(on) => tick(label, on)}>${label}<//>`)}
      </div>
      ${draft.chosen && warning && html`<${Notice}>${warning}<//>`}
      <div class="row bottom">
        <${Field} label="Unit"><${Select} options=${UNITS} value=${unit} onChoose=${(unit) => setDraft({ ...draft, unit })} /><//>
        <${Submit} disabled=${!isEdited || !chosen.length}>${dropsModel ? "Apply, without the model" : "Apply"}<//>
        <${Submit} class="primary push" value="check" disabled=${dropsModel || !chosen.length}>Check the signal<//>
      </div>
    <//>`;
}

export function Channels({ pipeline }) {
  const { name, stream, source, model, problem, warnings } = pipeline;
  // A choice that doesn't work closes the stream, and the boxes are the way to mend it.
  const known = useRef();
  known.current = stream ?? known.current;
  const remedies = html`
    <${Notice} tone="bad">${problem}<//>
    <div class="row">
      ${(source.channels || source.unit) && html`<${Button} work=${() => change(name, { source: { channels: null, unit: null } })}>Take the stream's own channels and unit<//>`}
      ${model && html`<${Button} work=${() => change(name, NO_MODEL)}>Watch without the model<//>`}
    </div>`;
  return html`
    <${Notices} texts=${warnings} />
    ${!stream && remedies}
    ${known.current && html`<${Choice} pipeline=${pipeline} stream=${known.current} />`}`;
}
