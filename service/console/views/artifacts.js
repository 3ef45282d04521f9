// Artifacts: the ICA components, why each is removed, and what that does to the signal.

import { at, call } from "../core/api.js";
import { attempt, useMemo, usePoll, useSocket, useState, useTicker } from "../core/hooks.js";
import { edit, link } from "../core/pipelines.js";
import { Button, Confirm, Empty, Notice, Panel, Pending, Tick, html } from "../core/ui.js";
import { count, listed, percent } from "../core/words.js";
import { ScalpMap } from "../plots/scalp.js";
import { Envelope, Traces } from "../plots/traces.js";
import { NoTraces, useTraceTools } from "./trace-tools.js";

const FIRST_SHOWN = 24;
const REASONS = { eye: "Eyes", heart: "Heart", muscle: "Muscle", mains: "Mains hum", user: "Your choice" };

const KINDS = { eye: "eyes", heart: "heart", muscle: "muscle", mains: "mains hum" };

const wordFor = (kind) => KINDS[kind] ?? kind;
const anyOf = (kinds) => listed(kinds.map(wordFor), "disjunction");

function Comparison({ pipeline }) {
  const [before, after] = useMemo(() => [new Envelope(), new Envelope()], []);
  useSocket(at`/pipelines/${pipeline.name}/cleaned`, (frame) => {
    before.add(frame, frame.before);
    after.add(frame, frame.after);
  });
  useTicker(100, () => before.channels);
  const { rows, range, tools, isFlowing } = useTraceTools(before);
  const side = (title, envelope) => html`
    <div><h3>${title}</h3><${Traces} envelope=${envelope} rows=${rows} range=${range} label="The signal ${title.toLowerCase()} cleaning" /></div>`;
  return html`
    <${Panel} title="Cleaning" tools=${isFlowing && tools}>
      ${isFlowing ? html`<div class="columns even">${side("Before", before)}${side("After", after)}</div>` : html`<${NoTraces} pipeline=${pipeline} />`}
    <//>`;
}

function whyOf({ removed, overruled, reason, score }, checked) {
  if (reason === "user") return REASONS.user;
  const isTelling = removed || overruled || score >= 0.5;
  if (reason && isTelling) return `${REASONS[reason] ?? reason}, score ${score.toFixed(2)}`;
  return checked.length ? `No sign of ${anyOf(checked)}` : "Not checked";
}

function Component({ component, listing, path }) {
  const { component: number, removed, overruled, share, map } = component;
  const choose = (removed) => call("PATCH", `${path}/${number}`, { removed, revision: listing.revision });
  const strongest =
    listing.channels[map.reduce((best, value, row) => (Math.abs(value) > Math.abs(map[best]) ? row : best), 0)];
  return html`
    <article class="component ${removed ? "removed" : ""}" aria-label="Component ${number}">
      <${ScalpMap} map=${map} places=${listing.places} revision=${listing.revision} />
      <div>
        <h3>${number} · ${whyOf(component, listing.checked)}</h3>
        <small>${percent(share, 1)} of the power, most at ${strongest}</small>
        <${Button} role="switch" aria-checked=${removed} aria-label="Remove component ${number}" work=${() => choose(!removed)}>
          <i />${removed ? "Removed" : "Kept"}
        <//>
        ${overruled && html`<${Button} class="plain" work=${() => choose(null)}>Back to automatic<//>`}
      </div>
    </article>`;
}

function Components({ pipeline }) {
  const path = at`/pipelines/${pipeline.name}/components`;
  const poll = usePoll(path, 3000);
  const [showsAll, setShowsAll] = useState(false);
  const listing = poll.value;
  if (!listing) return html`<${Pending} poll=${poll} what="Loading the components" />`;
  const { components, refit } = listing;
  const shown = components.filter((each) => showsAll || each.component < FIRST_SHOWN || each.removed || each.overruled);
  const unchecked = Object.keys(KINDS).filter((kind) => !listing.checked.includes(kind));
  const choices = components.filter((each) => each.overruled).length + listing.dormant_overrules;
  const losses = [
    choices > 0 && `This drops the ${count(choices, "choice")} that you made.`,
    listing.origin === "refit" && "This drops what the refits have found.",
  ].filter(Boolean);
  return html`
    <${Panel} title="Components" tools=${html`
      <${Tick} checked=${pipeline.refit !== null} onTick=${(on) => attempt(() => edit(pipeline.name, { refit: on ? {} : null }))}>Refit while running<//>
      <${Button} disabled=${!pipeline.refit} work=${() => call("POST", `${path}/refit`)}>Refit now<//>
      ${losses.length > 0 && html`<${Confirm} yes="Reset" warnings=${losses} work=${() => call("POST", `${path}/reset`)}>Reset to training<//>`}`}>
      <p class="faint">
        ${components.filter((each) => each.removed).length} of ${components.length} are removed.
        ${" "}They come from ${listing.origin === "refit" ? "a refit" : "training"}.
        ${" "}${refit.running ? "A refit is running." : refit.outcome && `Last refit: ${refit.outcome}, ${Math.round(refit.age_s)} s ago.`}
      </p>
      ${unchecked.length > 0 && html`<${Notice} tone="quiet">The components were not checked for ${anyOf(unchecked)}, so one that is kept may hold that.<//>`}
      ${refit.problem && html`<${Notice}>${refit.problem}<//>`}
      ${!listing.converged && html`<${Notice}>The fit didn't converge, so a component may mix sources.<//>`}
      <div class="components">
        ${shown.map((component) => html`<${Component} key=${component.component} component=${component} listing=${listing} path=${path} />`)}
      </div>
      ${shown.length < components.length && html`<div><button type="button" onClick=${() => setShowsAll(true)}>Show all ${components.length}</button></div>`}
    <//>`;
}

export function Artifacts({ pipeline }) {
  const poll = usePoll("/models", 2000);
  if (!poll.value) return html`<${Pending} poll=${poll} what="Loading the model" />`;
  const model = poll.value.find((each) => each.model_id === pipeline.model_id);
  if (model?.recipe.signal.some((stage) => stage.stage === "ica")) {
    return html`<${Comparison} pipeline=${pipeline} /><${Components} key=${pipeline.model_id} pipeline=${pipeline} />`;
  }
  return html`
    <${Empty} title=${model ? "This model removes no components" : "This pipeline runs no model"}>
      <p>Components come from a recipe with an <code>ica</code> stage, such as <code>motor-imagery</code>.</p>
      <p><a href=${link("calibrate", pipeline.name)}>Calibrate</a> with one to see them here.</p>
    <//>`;
}
