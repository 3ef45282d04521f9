// Run: the command, what lies behind it, and how late it is.

import { HISTORY_S } from "../core/feed.js";
import { useTicker } from "../core/hooks.js";
import { link, prompt, useModel } from "../core/pipelines.js";
import { Badge, Bar, Button, Empty, Figures, Fitted, Notice, Notices, Panel, Sign, html } from "../core/ui.js";
import { FAULTS, STATES, meaningOf, percent, quantile, short, stateOf, titled } from "../core/words.js";
import { Lines } from "../plots/lines.js";
import { Timeline, shareOf } from "../plots/timeline.js";
import { FalseStarts } from "./false-starts.js";
import { Learning } from "./learning.js";
import { Recorder } from "./recorder.js";
import { WearersSwitch } from "./switch.js";
import { ModelChoice, Policy } from "./tuning.js";

const PROMPT_S = 3;
const EVENT_S = 0.7;

/** A classifier's label, or the values of a regression's first controls. */
function commandOf(message, { classes }) {
  if (!message || classes.length) return message?.label;
  const text = (value) => (value === null ? "hold" : `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(1)}`);
  return Object.entries(message.controls)
    .slice(0, 3)
    .map(([name, value]) => `${name} ${text(value)}`)
    .join("\n");
}

/** A brief gesture is commanded for one hop, which is too short to see. */
function shownOf({ current, history }) {
  if (!["active", "rejected"].includes(current?.state)) return current;
  const isEvent = (each) => (each.event?.gesture || each.event?.selection) && each.sent_at > current.sent_at - EVENT_S;
  return history.findLast(isEvent) ?? current;
}

function Command({ pipeline, feed }) {
  useTicker(30, () => `${feed.current?.state} ${feed.current?.reason} ${commandOf(shownOf(feed), pipeline)}`);
  const state = stateOf(pipeline, feed.current?.state);
  const [word, tone] = STATES[state];
  const meaning = meaningOf(state, feed.current?.reason);
  const fault = state === "bad_signal" && pipeline.faults.find((each) => each.matters);
  return html`
    <section class="stage command ${tone}" aria-label="Command" data-state=${state}>
      <div class="state"><${Sign} tone=${tone} />${word}${tone === "good" || state === "no_link" ? "" : ": safe"}</div>
      <${Fitted} class="giant ${pipeline.classes.length ? "" : "values"}" text=${state === "no_link" ? "–" : commandOf(shownOf(feed), pipeline)} />
      <div class="meaning">
        ${meaning} ${fault && html`<a href=${link("check", pipeline.name)}>${fault.channel}: ${FAULTS[fault.problem]?.[0]}</a>`}
      </div>
    </section>`;
}

function Outputs({ pipeline, feed }) {
  useTicker(80, () => feed.current);
  const message = feed.current;
  const { probabilities = {}, controls = {} } = message ?? {};
  return html`
    <${Panel} title=${pipeline.classes.length ? "Probabilities and controls" : "Controls"}>
      <div class="meters">
        ${pipeline.classes.map((name) => {
          const share = Object.hasOwn(probabilities, name) ? probabilities[name] : null;
          const isSent = message?.state === "active" && message.label === name;
          return html`
            <span class=${isSent ? "sent" : ""}>${name}</span>
            <${Bar} to=${share ?? 0} mark=${pipeline.policy.threshold} strong=${isSent} />
            <b>${share === null ? "–" : percent(share)}</b>`;
        })}
        ${pipeline.classes.length > 0 && Object.keys(pipeline.controls).length > 0 && html`<hr />`}
        ${Object.entries(pipeline.controls).map(([name, { kind, range }]) => {
          const value = controls[name] ?? null;
          return html`
            <span title="A ${kind} from ${range[0]} to ${range[1]}">${name}</span>
            <${Bar} from=${shareOf(0, range)} to=${shareOf(value ?? 0, range)} strong />
            <b>${value !== null ? value.toFixed(2) : message ? "hold" : "–"}</b>`;
        })}
      </div>
    <//>`;
}

function Delay({ pipeline: { delay_budget_ms: budget }, feed }) {
  useTicker(500);
  const hops = () => feed.history.filter((message) => message.fresh && message.sent_at > feed.now - HISTORY_S);
  const latencies = hops().map((message) => message.latency_ms);
  const figure = (share) => (latencies.length ? `${quantile(latencies, share).toFixed(1)} ms` : "–");
  function columns() {
    const [now, own] = [feed.now, hops()];
    return [own.map((message) => message.sent_at - now), own.map((message) => message.latency_ms)];
  }
  const meter = (part) => html`
    <span>${titled(part)}</span><${Bar} to=${Math.min((budget[part] ?? 0) / budget.total, 1) || 0} />
    <b>${budget[part] === null ? "–" : `${short(budget[part])} ms`}</b>`;
  return html`
    <${Panel} title="Latency and delay">
      <${Figures} items=${[
        ["Sample to message", figure(0.5)],
        ["99th percentile", figure(0.99)],
        ["Whole delay", budget ? `${short(budget.total)} ms` : "–"],
      ]} />
      <${Lines} read=${columns} series=${[{ ink: "accent", width: 1 }]} xLabel="s" yLabel="ms" xRange=${[-HISTORY_S, 0]}
        yRange=${(_, __, most) => [0, 1.1 * Math.max(most, 1)]} height=${120} everyMs=${500} />
      ${budget && html`<div class="meters small">${Object.keys(budget).map((part) => part !== "total" && meter(part))}</div>`}
    <//>`;
}

function Drift({ pipeline: { name, drift } }) {
  const [tone, word] =
    drift.score === null ? ["quiet", "Not known yet"] : drift.due ? ["warn", "Recalibration is due"] : ["good", "Fine"];
  return html`
    <${Panel} title="Drift" tools=${html`<${Badge} tone=${tone}>${word}<//>`}>
      <div class="meters"><span>Score</span><${Bar} to=${Math.min(drift.score / 2, 1)} strong=${drift.due} /><b>${drift.score?.toFixed(2) ?? "–"}</b></div>
      <small>How far the signal has moved since training. It takes half a minute of use. One repetition <a href=${link("calibrate", name)}>recalibrates</a>.</small>
    <//>`;
}

export function Run({ pipeline, feed }) {
  const model = useModel(pipeline);
  if (!pipeline.model) {
    return html`
      <${Empty} title="This pipeline has no model"><p><a href=${link("calibrate", pipeline.name)}>Calibrate</a> to make one, or choose a stored one.</p><//>
      <${Panel} title="Model" class="narrow"><${ModelChoice} pipeline=${pipeline} /><//>
      <${Panel} title="Recording" class="narrow"><${Recorder} pipeline=${pipeline} /><//>`;
  }
  const cue = (name) =>
    html`<${Button} key=${name} aria-label="Cue ${name}" work=${() => prompt(pipeline.name, name, PROMPT_S)}>${name}<//>`;
  return html`
    <div class="columns"><${Command} pipeline=${pipeline} feed=${feed} /><${Outputs} pipeline=${pipeline} feed=${feed} /></div>
    ${pipeline.problem && html`<${Notice} tone="bad">${pipeline.problem}<//>`}
    ${pipeline.misfit && html`<${Notice} tone="bad">${pipeline.misfit.detail} <a href=${link("calibrate", pipeline.name)}>Recalibrate</a><//>`}
    <${Notices} texts=${[...(model?.warnings ?? []), ...pipeline.warnings]} />
    <${Panel} title="Timeline" tools=${pipeline.classes.length > 0 && html`<span class="faint">Cue the wearer</span>${pipeline.classes.map(cue)}`}>
      <${Timeline} pipeline=${pipeline} feed=${feed} />
    <//>
    <div class="columns three">
      <div class="stack">
        <${Panel} title="Policy"><${Policy} pipeline=${pipeline} model=${model} /><//>
        ${model?.rest_gate && model.rest && !model.recipe.brief && html`<${Learning} pipeline=${pipeline} model=${model} />`}
        <${Panel} title="Recording"><${Recorder} pipeline=${pipeline} /><//>
      </div>
      <div class="stack">
        <${Panel} title="Model"><${ModelChoice} pipeline=${pipeline} /><//>
        ${model && !model.recipe.epochs && html`<${WearersSwitch} pipeline=${pipeline} model=${model} />`}
        ${pipeline.classes.length > 0 && html`<${Drift} pipeline=${pipeline} />`}
      </div>
      <div class="stack">
        ${model?.rest_gate && html`<${FalseStarts} pipeline=${pipeline} model=${model} />`}
        <${Delay} pipeline=${pipeline} feed=${feed} />
      </div>
    </div>`;
}
