// What can be changed while a pipeline runs: its policy and its model.

import { at, call } from "../core/api.js";
import { disarm } from "../core/arming.js";
import { attempt, usePoll, useRef, useState } from "../core/hooks.js";
import { whyUnfit } from "../core/jobs.js";
import { edit } from "../core/pipelines.js";
import { Button, Field, Form, Select, Submit, Tick, html } from "../core/ui.js";
import { count, percent } from "../core/words.js";

const USUAL_VOTE = 3;

/** It shows the user's value from the first touch until the service has taken or refused it. */
function Slider({ pipeline, setting, label, hint, text, max, ...rest }) {
  const [draft, setDraft] = useState(null);
  const own = useRef({ queue: Promise.resolve(), unsent: null }).current;
  const actual = pipeline.policy[setting] === "evidence" ? USUAL_VOTE : pipeline.policy[setting];
  function move(event) {
    setDraft((own.unsent = { value: Number(event.target.value) }));
  }
  // A drag that ends where it began makes no change event, so every end of a touch comes here.
  function send() {
    const sent = own.unsent;
    if (!sent) return;
    own.unsent = null;
    own.queue = own.queue
      .then(() => attempt(() => edit(pipeline.name, { policy: { [setting]: sent.value } })))
      .then(() => setDraft((latest) => (latest === sent ? null : latest)));
  }
  const value = draft?.value ?? actual;
  return html`
    <${Field} label=${html`${label} <b>${text(value)}</b>`} hint=${hint}>
      <input type="range" aria-label=${label} max=${Math.max(max, actual)} ...${rest} value=${value}
        onInput=${move} onChange=${send} onPointerUp=${send} onPointerCancel=${send} onBlur=${send} />
    <//>`;
}

export function Policy({ pipeline, model }) {
  const caution = html`
    <${Slider} pipeline=${pipeline} setting="caution" label="Caution" min="0" max=${1} step="0.05" text=${percent}
      hint="Higher gives fewer false starts, and more missed gestures." />`;
  const weighs = model?.rest_gate && pipeline.policy.vote === "evidence";
  const evidence = html`
    <${Tick} checked=${weighs} onTick=${(isOn) => attempt(() => edit(pipeline.name, { policy: { vote: isOn ? null : USUAL_VOTE } }))}>
      Command a clear gesture sooner than a doubtful one
    <//>`;
  const vote = html`
    <${Slider} pipeline=${pipeline} setting="vote" label="Vote" min="1" max=${15} step="1" text=${(value) => count(value, "hop")}
      hint="A command needs more than half of them. More is steadier, and later." />`;
  const forClasses = html`
    <${Slider} pipeline=${pipeline} setting="threshold" label="Threshold" min="0" max=${1} step="0.01" text=${percent}
      hint="Higher gives fewer wrong commands, and more hesitation." />
    ${model?.rest_gate && evidence}
    ${model && !weighs && vote}`;
  const forControls = html`
    <${Slider} pipeline=${pipeline} setting="dead_band" label="Dead band" min="0" max=${0.9} step="0.01" text=${percent}
      hint="The share of a control's range in which nothing moves." />`;
  return html`
    ${model?.rest_gate && pipeline.policy.rest_gate && caution}
    ${pipeline.classes.length > 0 && forClasses}
    ${Object.keys(pipeline.controls).length > 0 && forControls}`;
}

export function ModelChoice({ pipeline: { name, model, model_id: id, previous_model: previous, backend } }) {
  const models = usePoll("/models", 2000).value ?? [];
  const others = models.map((each) => each.name).filter((each) => each !== model);
  const [picked, setPicked] = useState(null);
  const chosen = others.includes(picked) ? picked : null;
  async function swap() {
    const wanted = models.find((each) => each.name === chosen);
    const unfit = whyUnfit(wanted, await call("GET", "/jobs"));
    if (unfit) throw new Error(`"${chosen}" failed its check, and is not swapped in. ${unfit}`);
    // A pipeline that only watched is armed, and its first model must not start to command unasked.
    if (!model) await disarm(name);
    await edit(name, { model: chosen });
  }
  return html`
    ${model && html`<p><b>${model}</b> <span class="faint">${id?.slice(0, 8)}, on ${backend ?? "no back end yet"}</span></p>`}
    <${Form} class="row" work=${swap}>
      <${Select} aria-label="Another model" value=${chosen} onChoose=${setPicked}
        options=${[[null, others.length ? "Choose a model" : "No other model"], ...others]} />
      <${Submit} disabled=${!chosen}>Swap<//>
    <//>
    ${previous && html`<div><${Button} work=${() => call("POST", at`/pipelines/${name}/rollback`)}>Roll back to ${previous}<//></div>`}`;
}
