// What can be changed while a pipeline runs: its policy, its model, and whether it is recorded.

import { at, call } from "../core/api.js";
import { useAction, useEffect, usePoll, useRef, useState } from "../core/hooks.js";
import { disarm, edit } from "../core/pipelines.js";
import { Button, Field, Form, Select, html } from "../core/ui.js";
import { count, percent } from "../core/words.js";

/** It shows the user's value from the first touch until the service has taken or refused it. */
function Slider({ pipeline, setting, label, hint, text, max, ...rest }) {
  const [draft, setDraft] = useState(null);
  const [run, isBusy] = useAction();
  const queue = useRef(Promise.resolve());
  const actual = pipeline.policy[setting];
  useEffect(() => void (draft?.isSent && !isBusy && setDraft(null)), [pipeline]);
  function send(event) {
    const value = Number(event.target.value);
    setDraft({ value, isSent: true });
    queue.current = queue.current.then(() => run(() => edit(pipeline.name, { policy: { [setting]: value } })));
  }
  const value = draft?.value ?? actual;
  return html`
    <${Field} label=${html`${label} <b>${text(value)}</b>`} hint=${hint}>
      <input type="range" aria-label=${label} max=${Math.max(max, actual)} ...${rest} value=${value} onChange=${send}
        onInput=${(event) => setDraft({ value: Number(event.target.value) })} />
    <//>`;
}

export function Policy({ pipeline }) {
  const classifies = pipeline.classes.length > 0;
  return html`
    ${
      classifies &&
      html`
      <${Slider} pipeline=${pipeline} setting="threshold" label="Threshold" min="0" max=${1} step="0.01" text=${(value) => percent(value)}
        hint="Higher gives fewer wrong commands, and more hesitation." />
      <${Slider} pipeline=${pipeline} setting="vote" label="Vote" min="1" max=${15} step="1" text=${(value) => count(value, "hop")}
        hint="A command needs more than half of them. More is steadier, and later." />`
    }
    ${
      Object.keys(pipeline.controls).length > 0 &&
      html`
      <${Slider} pipeline=${pipeline} setting="dead_band" label="Dead band" min="0" max=${0.9} step="0.01" text=${(value) => percent(value)}
        hint="The share of a control's range in which nothing moves." />`
    }`;
}

export function ModelChoice({ pipeline: { name, model, model_id: id, previous_model: previous, backend, recording } }) {
  const others = (usePoll("/models", 2000).value ?? []).map((each) => each.name).filter((each) => each !== model);
  const [picked, setPicked] = useState(null);
  const chosen = others.includes(picked) ? picked : null;
  async function swap() {
    // A pipeline that only watched is armed, and its first model must not start to command unasked.
    if (!model) await disarm(name);
    await edit(name, { model: chosen });
  }
  return html`
    ${model && html`<p><b>${model}</b> <span class="faint">${id?.slice(0, 8)}, on ${backend ?? "no back end yet"}</span></p>`}
    <${Form} class="row" work=${swap}>
      <${Select} aria-label="Another model" value=${chosen} onChoose=${setPicked}
        options=${[[null, others.length ? "Choose a model" : "No other model"], ...others]} />
      <button disabled=${!chosen}>Swap</button>
    <//>
    <div class="row">
      ${previous && html`<${Button} work=${() => call("POST", at`/pipelines/${name}/rollback`)}>Roll back to ${previous}<//>`}
      ${
        recording
          ? html`<${Button} work=${() => call("POST", at`/recordings/${recording}/stop`)}>Stop recording<//>`
          : html`<${Button} work=${() => call("POST", "/recordings", { pipeline: name })}>Record<//>`
      }
    </div>`;
}
