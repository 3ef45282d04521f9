// What the wearer sees during a calibration, and the grid of its repetitions.

import { useTicker } from "../core/hooks.js";
import { Badge, Bar, Button, Fitted, html } from "../core/ui.js";
import { EVERYDAY, count, titled } from "../core/words.js";
import { Hands } from "../plots/hand.js";
import { Target } from "../plots/target.js";

const isToCome = (cue) => cue.state === "planned" || cue.state === "showing";

/** It follows the cues' own times, so that a cue changes on time whenever the last poll was. */
export function Stage({ pipeline, calibration, feed }) {
  const { cues, state, problem, rest, markers, lead_s, reaction_s, levels } = calibration;
  useTicker(40);
  const now = feed.now;
  const ahead = state === "waiting" ? [] : cues.filter((cue) => isToCome(cue) && cue.stop > now);
  const cue = ahead[0]?.start <= now ? ahead[0] : null;
  const next = ahead.find((each) => each !== cue && each.label !== rest);
  const [from, to] = cue ? [cue.start, cue.stop] : [ahead[0]?.start - lead_s, ahead[0]?.start];
  const isGesture = cue && cue.label !== rest && cue.label !== EVERYDAY;
  const titleOf = ({ label }) => (label === EVERYDAY ? "Do other things" : label);
  const meanwhile = ahead.length ? "Get ready" : markers ? "Waiting for a marker" : "Relax";
  const title = state === "waiting" ? "Paused" : cue ? titleOf(cue) : meanwhile;
  const coming = next && html`Next: <b>${titleOf(next)}</b>`;
  const suggestion = cue?.suggestion && `${cue.suggestion}. Make no gesture.`;
  const advice = isGesture ? [reaction_s ? "Hold it" : "Now", cue.effort].filter(Boolean).join(" ") : suggestion;
  const { position } = cue ?? ahead[0] ?? {};
  const isFollowing = levels.length > 0 && cue?.label !== EVERYDAY;
  const hint = state === "waiting" ? problem : advice || coming;
  return html`
    <section class="stage ${isGesture ? "acting" : ""}" aria-label="Cue">
      <${Fitted} class="giant" aria-live="assertive" text=${title} />
      ${isFollowing && html`<${Target} pipeline=${pipeline.name} cues=${cues} rest=${rest} reaction_s=${reaction_s} feed=${feed} />`}
      ${!isFollowing && html`<${Hands} label=${isGesture ? cue.label : (next?.label ?? "")} />`}
      <div class="hint">${hint}</div>
      ${position && html`<div class="position">${position}</div>`}
      ${
        ahead.length > 0 &&
        html`
        <div class="countdown"><${Bar} to=${Math.min((to - now) / (to - from), 1)} strong /><b>${Math.ceil(to - now)}</b></div>
        <div class="faint">${markers ? "" : `${count(Math.ceil(ahead.at(-1).stop - now), "second")} to go`}</div>`
      }
    </section>`;
}

const MARKS = {
  planned: ["quiet", "To come"],
  showing: ["quiet", "Now"],
  kept: ["good", "Done"],
  discarded: ["off", "Left out"],
};

function Attempt({ cue, title, name, redo, verb }) {
  const [tone, word] = cue.state === "kept" && cue.problem ? ["warn", "Faulty"] : MARKS[cue.state];
  const canRedo = redo && (cue.state === "kept" || cue.state === "showing");
  return html`
    <li aria-current=${cue.state === "showing"}>
      <small>${title}</small>
      <div class="row">
        <${Badge} tone=${tone}>${word}<//>
        ${canRedo && html`<${Button} aria-label="${verb} ${name}" work=${() => redo(cue.cue)}>${verb}<//>`}
      </div>
      ${cue.problem && html`<small>${cue.problem}</small>`}
    </li>`;
}

const Attempts = ({ label, children }) =>
  html`<div class="attempts" role="group" aria-label=${label}><h3>${label}</h3><ul>${children}</ul></div>`;

/** Each gesture's repetitions, and those rests in which something went wrong. */
export function Repetitions({ calibration: { cues, rest, markers, time, gestures: listed }, redo }) {
  const asked = cues.filter((cue) => cue.label !== rest);
  const place = (cue) => listed?.indexOf(cue.label) + 1 || Infinity; // Whatever the order of the cues.
  const gestures = Map.groupBy(
    asked.toSorted((one, other) => place(one) - place(other) || 0),
    (cue) => cue.label,
  );
  const spoilt = cues.filter((cue) => cue.label === rest && cue.problem && cue.start !== null && cue.start <= time);
  const latest = (own) => [...new Map(own.map((cue) => [cue.repetition, cue])).values()];
  function spoiltRest(cue) {
    const next = cues[cue.cue + 1];
    const leadsOn = next && next.label !== rest;
    const where = leadsOn ? `before ${next.label}, repetition ${next.repetition + 1}` : `number ${cue.repetition + 1}`;
    return html`<${Attempt} key=${cue.cue} cue=${cue} title=${titled(where)} name="${rest} ${where}" redo=${redo} verb="Leave out" />`;
  }
  const attempt = (cue) => html`
    <${Attempt} key=${cue.repetition} cue=${cue} title="${cue.label === EVERYDAY ? "Part" : "Repetition"} ${cue.repetition + 1}"
      name="${cue.label}, repetition ${cue.repetition + 1}" redo=${redo} verb=${markers ? "Leave out" : "Redo"} />`;
  return html`
    ${!gestures.size && html`<p class="faint">No gesture has been cued yet.</p>`}
    ${[...gestures].map(([label, own]) => html`<${Attempts} key=${label} label=${label}>${latest(own).map(attempt)}<//>`)}
    ${spoilt.length > 0 && html`<${Attempts} label=${rest}>${spoilt.map(spoiltRest)}<//>`}`;
}
