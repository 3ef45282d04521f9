// Run: the command, what lies behind it, and how late it is.

import { HISTORY_S } from "../core/feed.js";
import { useTicker } from "../core/hooks.js";
import { link, prompt } from "../core/pipelines.js";
import { Badge, Bar, Button, Empty, Figures, Notice, Panel, Sign, html } from "../core/ui.js";
import { FAULTS, STATES, percent, quantile, short, stateOf } from "../core/words.js";
import { Lines } from "../plots/lines.js";
import { Timeline, shareOf } from "../plots/timeline.js";
import { ModelChoice, Policy } from "./tuning.js";

const PROMPT_S = 3;
const BUDGET = { window: "Window", filters: "Filters", vote: "Vote", transport: "Transport" };

function Command({ pipeline, feed }) {
  useTicker(30, () => `${feed.current?.state} ${feed.current?.label}`);
  const state = stateOf(pipeline, feed.current?.state);
  const [word, tone, meaning] = STATES[state];
  const faults = pipeline.faults.filter((fault) => fault.matters).slice(0, 4);
  const detail = state === "no_signal" ? pipeline.problem
    : state === "bad_signal" ? faults.map((fault) => `${fault.channel}: ${FAULTS[fault.problem]?.[0]}.`).join(" ") : "";
  const label = state === "no_link" ? "–" : state === "active" && !pipeline.classes.length ? "Following" : feed.current.label;
  return html`
    <section class="stage command ${tone}" aria-label="Command" data-state=${state}>
      <div class="state"><${Sign} tone=${tone} />${word}${tone === "good" || state === "no_link" ? "" : ": safe"}</div>
      <div class="giant">${label}</div>
      <div class="meaning" title=${detail}>${meaning} ${detail}</div>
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
            <span class=${isSent ? "sent" : ""} title=${name}>${name}</span>
            <${Bar} to=${share ?? 0} mark=${pipeline.policy.threshold} strong=${isSent} />
            <b>${share === null ? "–" : percent(share)}</b>`;
        })}
        ${pipeline.classes.length > 0 && html`<hr />`}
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
  return html`
    <${Panel} title="Latency and delay">
      <${Figures} items=${[["Sample to message", figure(0.5)], ["99th percentile", figure(0.99)], ["Whole delay", budget ? `${short(budget.total)} ms` : "–"]]} />
      <${Lines} read=${columns} series=${[{ ink: "accent", width: 1 }]} xLabel="s" yLabel="ms" xRange=${[-HISTORY_S, 0]}
        yRange=${(_, __, most) => [0, 1.1 * Math.max(most, 1)]} height=${120} everyMs=${500} />
      ${budget && html`
        <div class="meters small">
          ${Object.keys(budget).filter((part) => part !== "total").map((part) => html`
            <span>${BUDGET[part] ?? part}</span><${Bar} to=${Math.min((budget[part] ?? 0) / budget.total, 1) || 0} />
            <b>${budget[part] === null ? "–" : `${short(budget[part])} ms`}</b>`)}
        </div>`}
    <//>`;
}

function Drift({ pipeline: { name, drift } }) {
  if (drift.score === null) return html`<${Badge} tone="quiet">Drift: not known yet<//>`;
  if (!drift.due) return html`<${Badge} tone="good">Drift ${drift.score.toFixed(2)}: fine<//>`;
  return html`<${Badge} tone="warn">Drift ${drift.score.toFixed(2)}: <a href=${link("calibrate", name)}>recalibrate</a><//>`;
}

export function Run({ pipeline, feed }) {
  if (!pipeline.model) {
    return html`
      <${Empty} title="This pipeline has no model"><p><a href=${link("calibrate", pipeline.name)}>Calibrate</a> to make one, or choose a stored one.</p><//>
      <${Panel} title="Model" class="narrow"><${ModelChoice} pipeline=${pipeline} /><//>`;
  }
  return html`
    <div class="columns"><${Command} pipeline=${pipeline} feed=${feed} /><${Outputs} pipeline=${pipeline} feed=${feed} /></div>
    ${pipeline.warnings.map((warning) => html`<${Notice}>${warning}<//>`)}
    <${Panel} title="Timeline" tools=${pipeline.classes.length > 0 && html`
      <span class="faint">Cue the wearer</span>
      ${pipeline.classes.map((name) => html`
        <${Button} key=${name} aria-label="Cue ${name}" work=${() => prompt(pipeline.name, name, PROMPT_S)}>${name}<//>`)}`}>
      <${Timeline} pipeline=${pipeline} feed=${feed} />
    <//>
    <div class="columns three">
      <${Panel} title="Policy"><${Policy} pipeline=${pipeline} /><//>
      <${Panel} title="Model" tools=${html`<${Drift} pipeline=${pipeline} />`}><${ModelChoice} pipeline=${pipeline} /><//>
      <${Delay} pipeline=${pipeline} feed=${feed} />
    </div>`;
}
