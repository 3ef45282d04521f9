// The wearer's own switch: how it stands, and which gesture puts the pipeline to sleep.

import { at, call } from "../core/api.js";
import { attempt, usePoll } from "../core/hooks.js";
import { edit } from "../core/pipelines.js";
import { Badge, Button, Field, Panel, Select, html } from "../core/ui.js";

const gesturesOf = (model) => model.classes.filter((name) => name !== model.rest);

/** [value, text] for each gesture of this model, and of any model of brief gestures on the same channels. */
function choicesOf(model, models, policy) {
  const own = [...(model.rest_gate && !model.recipe.brief ? ["co-contraction"] : []), ...gesturesOf(model)];
  const listeners = models.filter(
    (each) => each.recipe.brief && each.name !== model.name && String(each.channels) === String(model.channels),
  );
  return [
    ...own.map((name) => [[name, null], name]),
    ...listeners.flatMap((each) => gesturesOf(each).map((name) => [[name, each.name], `${name}, by ${each.name}`])),
  ].filter(([[name]]) => name !== policy?.mode);
}

export function WearersSwitch({ pipeline, model }) {
  const { name, asleep, mode, switch_model: listener } = pipeline;
  const policy = pipeline.policy.switch;
  const choices = choicesOf(model, usePoll("/models", 5000).value ?? [], policy);
  const named = choices.filter(([[gesture]]) => gesture === policy?.sleep);
  const chosen = (named.find(([[, by]]) => by === listener) ?? named[0])?.[0] ?? null;
  const set = (state) => call("POST", at`/pipelines/${name}/switch`, state);
  function choose(choice) {
    const [sleep, by] = choice ?? [null, null];
    const isLeft = sleep !== null || policy.modes.length > 0;
    const switch_model = by ?? (policy?.mode ? listener : null);
    return attempt(() => edit(name, { switch_model, policy: { switch: isLeft ? { sleep } : null } }));
  }
  return html`
    <${Panel} title="Wearer's switch" tools=${html`<${Badge} tone=${asleep ? "off" : "good"}>${asleep ? "Asleep" : "Awake"}<//>`}>
      <div class="row bottom">
        <${Field} label="Gesture to sleep and wake">
          <${Select} options=${[[null, "None"], ...choices]} value=${chosen} onChoose=${choose} />
        <//>
        <${Button} work=${() => set({ asleep: !asleep })}>${asleep ? "Wake" : "Sleep"}<//>
      </div>
      ${
        mode !== null &&
        html`
        <div class="segments" role="group" aria-label="Mode">
          ${policy.modes.map(
            (each) =>
              html`<${Button} key=${each.name} aria-pressed=${each.name === mode} work=${() => set({ mode: each.name })}>${each.name}<//>`,
          )}
        </div>
        ${policy.mode && html`<small>${policy.mode} steps through the modes.</small>`}`
      }
    <//>`;
}
