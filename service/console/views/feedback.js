// Feedback: one rhythm against its baseline, for the person who trains it, and recording that baseline.

import { at, call } from "../core/api.js";
import { arm } from "../core/arming.js";
import { attempt, useDraft, useEffect, usePoll, useRef, useSettings, useTicker } from "../core/hooks.js";
import { isUnfinished } from "../core/jobs.js";
import { fetchModelNames, freeName } from "../core/names.js";
import { edit, useModel } from "../core/pipelines.js";
import { Bar, Button, Figures, Notice, Notices, Panel, Progress, Select, html } from "../core/ui.js";
import { meaningOf, percent, stateOf } from "../core/words.js";

const BASELINE_S = 60;
const SMOOTHING_S = 1;
const SHOWN_DB = 10;
const GOALS_DB = [-4, -3, -2, -1, 1, 2, 3, 4];

const signed = (db) => `${db < 0 ? "−" : "+"}${Math.abs(db).toFixed(1)} dB`;
const shareOf = (db) => 0.5 + Math.max(-1, Math.min(db / SHOWN_DB, 1)) / 2;
const givesRhythms = (model) => model?.recipe.regressors[0]?.stage === "baseline";

/** Each control's recent mean, and the time at the goal. Both stand still while a window is spoilt. */
class Session {
  means = {};
  clearS = 0;
  reachedS = 0;
  #last = -Infinity;

  follow(messages, control, goalDb) {
    const fresh = messages.filter((each) => each.fresh && each.timestamp > this.#last);
    for (const { state, controls, timestamp } of fresh) {
      const stepS = Math.min(timestamp - this.#last, SMOOTHING_S / 4);
      this.#last = timestamp;
      if (state !== "active") continue;
      for (const [name, db] of Object.entries(controls)) {
        const before = this.means[name] ?? db;
        this.means[name] = before + ((db - before) * stepS) / SMOOTHING_S;
      }
      this.clearS += stepS;
      if (this.means[control] / goalDb >= 1) this.reachedS += stepS;
    }
  }
}

function Rhythms({ pipeline, feed }) {
  useTicker(50, () => feed.current);
  const names = Object.keys(pipeline.controls);
  const [settings, change] = useSettings("feedback", { control: "alpha", goalDb: 2 });
  const [control, goalDb] = [names.includes(settings.control) ? settings.control : names[0], settings.goalDb];
  const kept = useRef({});
  const key = `${pipeline.model_id} ${control} ${goalDb}`;
  if (kept.current.key !== key) kept.current = { key, session: new Session(), from: feed.history.at(-1)?.sent_at };
  const { session, from } = kept.current;
  session.follow(
    feed.history.filter((each) => !(each.sent_at < from)),
    control,
    goalDb,
  );
  const state = stateOf(pipeline, feed.current?.state);
  const db = session.means[control];
  const mood = state !== "active" ? "held" : db / goalDb >= 1 ? "reached" : "trying";
  const words = {
    held: `Held. ${meaningOf(state, feed.current?.reason)}`,
    reached: "At the goal.",
    trying: "Keep going.",
  };
  return html`
    <${Panel} title="Feedback" tools=${html`
      <${Select} aria-label="Rhythm" options=${names} value=${control} onChoose=${(control) => change({ control })} />
      <${Select} aria-label="Goal" options=${GOALS_DB.map((each) => [each, `Goal ${signed(each)}`])} value=${goalDb} onChoose=${(goalDb) => change({ goalDb })} />`}>
      <div class="rhythm" data-mood=${mood} role="img" aria-label="${control} against its goal">
        <i style=${{ scale: shareOf(Math.sign(goalDb) * (db ?? 0)) }} /><b style=${{ scale: shareOf(Math.abs(goalDb)) }} />
      </div>
      <p class="rhythm-words">${words[mood]}</p>
      <${Figures} items=${[
        ["Time at the goal", session.clearS ? percent(session.reachedS / session.clearS) : "–"],
        ["Time without artifacts", `${Math.round(session.clearS)} s`],
      ]} />
      <small>Make the disc fill the ring.</small>
    <//>
    <${Panel} title="Against the baseline">
      <div class="meters">
        ${Object.entries(session.means).map(
          ([name, db]) =>
            html`<span>${name}</span><${Bar} from=${0.5} to=${shareOf(db)} mark=${0.5} strong=${name === control} /><b>${signed(db)}</b>`,
        )}
      </div>
    <//>`;
}

function Baseline({ pipeline, model }) {
  const [begun, setBegun] = useDraft(`baseline-${pipeline.name}`, {});
  const job = usePoll(begun.job ? at`/jobs/${begun.job}` : null, 400).value;
  const isRecording = Boolean(pipeline.recording) && pipeline.recording === begun.recording && !begun.job;
  useTicker(250, () => isRecording && {});
  const elapsedS = (Date.now() - begun.at) / 1000;
  async function start() {
    const { name } = await call("POST", "/recordings", { pipeline: pipeline.name });
    setBegun({ recording: name, at: Date.now() });
  }
  async function finish() {
    await call("POST", at`/recordings/${begun.recording}/stop`);
    const name = freeName(`${pipeline.name}-baseline`, await fetchModelNames());
    const recipe = givesRhythms(model) ? model.recipe : "neurofeedback";
    const { id } = await call("POST", "/jobs", { kind: "train", recipe, recordings: [begun.recording], model: name });
    setBegun({ job: id });
  }
  const isDue = isRecording && elapsedS >= BASELINE_S;
  useEffect(() => void (isDue && attempt(finish)), [isDue]);
  const made = begun.job && job?.state === "done" && job.result.name !== pipeline.model && job.result;
  return html`
    <${Panel} title="Baseline">
      <p>Sit still for a minute with open eyes. Each rhythm is then measured against that minute, so record it again whenever the cap has been put on.</p>
      ${isRecording && html`<${Progress} label="Baseline" share=${Math.min(elapsedS / BASELINE_S, 1)} step="recorded" />`}
      ${begun.job && job?.problem && html`<${Notice} tone="bad">${job.problem}<//>`}
      ${made && html`<${Notices} texts=${made.warnings} />`}
      <div class="row">
        ${made && html`<${Button} class="primary" work=${() => arm(pipeline, () => edit(pipeline.name, { model: made.name }))}>Go live<//>`}
        ${
          isRecording
            ? html`<${Button} work=${finish}>Finish early<//>`
            : html`<${Button} disabled=${!pipeline.has_signal || Boolean(pipeline.recording)} isHeld=${Boolean(begun.job) && isUnfinished(job)} work=${start}>Record a baseline<//>`
        }
      </div>
    <//>`;
}

/** Whether the view is of use: the pipeline has no model yet, or one for neurofeedback. */
export const offersFeedback = (pipeline) =>
  Boolean(pipeline) &&
  !pipeline.classes.length &&
  Object.values(pipeline.controls).every((each) => each.kind === "measure");

export function Feedback({ pipeline, feed }) {
  const model = useModel(pipeline);
  if (!offersFeedback(pipeline))
    return html`<${Notice}>This pipeline gives commands. For neurofeedback, <a href="#connect">make another one</a>.<//>`;
  return html`
    <div class="columns">
      ${givesRhythms(model) && html`<div class="stack"><${Rhythms} pipeline=${pipeline} feed=${feed} /></div>`}
      <${Baseline} pipeline=${pipeline} model=${model} />
    </div>`;
}
