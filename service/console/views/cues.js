// What the wearer sees during a calibration, and the grid of its repetitions.

import { useTicker } from "../core/hooks.js";
import { Badge, Bar, Button, Table, html } from "../core/ui.js";
import { count } from "../core/words.js";

const isToCome = (cue) => cue.state === "planned" || cue.state === "showing";

/** It follows the cues' own times, so that a cue changes on time whenever the last poll was. */
export function Stage({ calibration: { cues, state, problem, rest, markers, lead_s }, feed }) {
  useTicker(40);
  const now = feed.now;
  const ahead = state === "waiting" ? [] : cues.filter((cue) => isToCome(cue) && cue.stop > now);
  const cue = ahead[0]?.start <= now ? ahead[0] : null;
  const next = ahead.find((each) => each !== cue && each.label !== rest);
  const [from, to] = cue ? [cue.start, cue.stop] : [ahead[0]?.start - lead_s, ahead[0]?.start];
  const isGesture = cue && cue.label !== rest;
  const title =
    state === "waiting"
      ? "Paused"
      : cue
        ? cue.label
        : ahead.length
          ? "Get ready"
          : markers
            ? "Waiting for a marker"
            : "Relax";
  const hint = state === "waiting" ? problem : isGesture ? "Hold it" : next ? html`Next: <b>${next.label}</b>` : "";
  return html`
    <section class="stage ${isGesture ? "acting" : ""}" aria-label="Cue">
      <div class="giant" aria-live="assertive">${title}</div>
      <div class="hint">${hint}</div>
      ${
        ahead.length > 0 &&
        html`
        <div class="countdown"><${Bar} to=${Math.min((to - now) / (to - from), 1)} strong /><b>${Math.ceil(to - now)}</b></div>
        <div class="faint">${markers ? "" : `${count(Math.ceil(ahead.at(-1).stop - now), "second")} to go`}</div>`
      }
    </section>`;
}

function Cell({ cue, redo, canRepeat }) {
  if (!cue) return html`<td />`;
  const [tone, word] = {
    planned: ["quiet", "To come"],
    showing: ["quiet", "Now"],
    kept: ["good", "Done"],
    discarded: ["off", "Left out"],
  }[cue.state];
  const verb = canRepeat ? "Redo" : "Leave out";
  return html`
    <td aria-current=${cue.state === "showing"}>
      <div class="row">
        <${Badge} tone=${cue.state === "kept" && cue.problem ? "warn" : tone}>${word}<//>
        ${
          redo &&
          (cue.state === "kept" || cue.state === "showing") &&
          html`
          <${Button} aria-label="${verb} ${cue.label}, repetition ${cue.repetition + 1}" work=${() => redo(cue.cue)}>${verb}<//>`
        }
      </div>
      ${cue.problem && html`<small>${cue.problem}</small>`}
    </td>`;
}

export function Repetitions({ calibration: { cues, rest, markers }, redo }) {
  const shown = cues.filter((cue) => cue.label !== rest);
  if (!shown.length) return html`<p class="faint">No gesture has been cued yet.</p>`;
  const gestures = [...new Set(shown.map((cue) => cue.label))];
  const numbers = [...new Set(shown.map((cue) => cue.repetition))].sort((one, other) => one - other);
  const latest = (label, number) => shown.findLast((cue) => cue.label === label && cue.repetition === number);
  return html`
    <${Table} headings=${["Gesture", ...numbers.map((number) => `Repetition ${number + 1}`)]}>
      ${gestures.map(
        (label) => html`
        <tr key=${label}>
          <th scope="row">${label}</th>
          ${numbers.map((number) => html`<${Cell} cue=${latest(label, number)} redo=${redo} canRepeat=${!markers} />`)}
        </tr>`,
      )}
    <//>`;
}
