// The end of a calibration: train or adapt, see how good it is on held-out data, and go live.

import { at, call } from "../core/api.js";
import { arm } from "../core/arming.js";
import { usePoll, useState } from "../core/hooks.js";
import { checkOf, isUnfinished } from "../core/jobs.js";
import { checkNewModel, freeName, modelNames } from "../core/names.js";
import { edit, link } from "../core/pipelines.js";
import {
  Button,
  Empty,
  Field,
  Figures,
  Form,
  NameInput,
  Notice,
  Notices,
  Panel,
  Pending,
  Progress,
  Select,
  Submit,
  html,
} from "../core/ui.js";
import { EVERYDAY, listed, percent, short } from "../core/words.js";
import { Confusion } from "../plots/confusion.js";
import { Trade } from "../plots/trade.js";
import { ReportButton } from "./report.js";

const WEAK = 0.8;
const AGAINST_MISTAKES = "Check the electrodes, make the gestures more distinct, or record more repetitions.";
const REMEDY = "Check the electrodes, and calibrate again, with each gesture made on its cue and held.";

export function Work({ job, title }) {
  if (isUnfinished(job))
    return html`<div class="field"><span>${title}</span><${Progress} label=${title} share=${job.progress} step=${job.step} /></div>`;
  if (job && job.state !== "done")
    return html`<${Notice} tone="bad">${title}: ${job.problem ?? "it was cancelled."}<//>`;
  return null;
}

export function HeldOut({ job, caution }) {
  const score = job.result;
  const explained = Object.entries(score.controls).map(([name, { r2 }]) => [
    `R² of ${name}, held out`,
    r2?.toFixed(2) ?? "–",
  ]);
  const unfit = score.unfit && html`<${Notice} tone="bad"><b>${score.unfit}</b> ${REMEDY}<//>`;
  if (!score.classes) return html`${unfit}<${Figures} items=${explained} /><${Notices} texts=${score.notes} />`;
  const weak = Object.keys(score.class_accuracy).filter((name) => score.class_accuracy[name] < WEAK);
  const known = (name, value, text) => (value === null ? [] : [[name, text(value)]]);
  return html`
    ${unfit}
    <${Figures} items=${[
      ["Right on held-out repetitions", percent(score.balanced_accuracy, 1)],
      ["Chance", percent(score.chance)],
      ["Gestures missed", `${score.missed_gestures} of ${score.gestures}`],
      ...known("Selections right", score.selections?.accuracy ?? null, percent),
      ...known("Bits a minute", score.selections?.bits_per_minute ?? null, short),
      ...known("False selections a minute", score.selections?.false_selections_per_minute ?? null, short),
      ...known("Wrong commands", score.wrong_share, (share) => percent(share, 1)),
      ...known("False commands a minute", score.false_activations_per_minute, short),
      ...known("False starts an hour, doing other things", score.false_starts_per_hour, short),
      ...known("Untaught movements let through", score.untaught_share, percent),
      ...known("From cue to command", score.time_to_command_ms, (ms) => `${short(ms)} ms`),
      ...Object.entries(score.joints).flatMap(([name, { crosstalk }]) =>
        known(`Crosstalk into ${name}`, crosstalk, percent),
      ),
    ]} />
    ${score.trade.length > 0 && html`<${Trade} trade=${score.trade} caution=${caution} />`}
    <${Confusion} classes=${score.classes} confusion=${score.confusion} />
    <${Notices} texts=${score.notes} />
    ${weak.length > 0 && !score.unfit && html`<${Notice}>Often mistaken: ${weak.join(", ")}. ${AGAINST_MISTAKES}<//>`}`;
}

function Compared({ result }) {
  const text = (value) => (result.measure === "r2" ? `R² ${value.toFixed(2)}` : percent(value, 1));
  const figures = [
    ["Old model, held out", text(result.old_accuracy)],
    ["New model, held out", text(result.new_accuracy)],
  ];
  return html`
    ${result.old_accuracy !== null && html`<${Figures} items=${figures} />`}
    <${Notice} tone=${result.is_better ? "good" : "warn"}>${result.comparison}<//>
    ${result.mixed_up.length > 0 && html`<${Notice} tone="bad"><b>It doesn't go live, since ${listed(result.mixed_up)} seem mixed up.</b> ${REMEDY}<//>`}`;
}

const Changed = ({ result: { unfit, neighbours, accuracy, classes, confusion } }) => html`
  ${unfit && html`<${Notice} tone="bad"><b>${unfit}</b><//>`}
  ${neighbours.map((each) => html`<${Notice} tone=${each.is_too_near ? "warn" : "good"}>${each.advice}<//>`)}
  <${Figures} items=${[["Right on held-out windows", percent(accuracy, 1)]]} />
  <${Confusion} classes=${classes} confusion=${confusion} />`;

function Start({ pipeline, calibration, model, models, jobs, planned, joints, recipe, recipes, onRecipe, isRetry }) {
  const done = calibration.cues.filter((cue) => cue.state === "kept");
  const kept = done.filter((cue) => cue.label !== EVERYDAY);
  const isOnlyEveryday = done.length > 0 && !kept.length && model?.rest_gate;
  const labels = [...new Set(kept.map((cue) => cue.label))];
  const fewest = Math.min(...labels.map((label) => kept.filter((cue) => cue.label === label).length));
  const follows = calibration.levels.length > 0;
  const isKnown = (label) =>
    follows ? Object.hasOwn(model.controls, label) && !model.classes.length : model.classes.includes(label);
  const canAdapt = model && !model.recipe.epochs && (follows ? calibration.gestures : labels).every(isKnown);
  const { change } = planned;
  const status = usePoll("/status", 10_000).value;
  const [typed, setTyped] = useState(null);
  const [method, setMethod] = useState(null);
  const adapts =
    isOnlyEveryday || (canAdapt && (method ?? planned.method ?? (fewest < 2 ? "adapt" : "train")) === "adapt");
  const name =
    typed ?? freeName(`${pipeline.name}-${new Date().toLocaleDateString("sv")}`, modelNames(models, jobs, status));
  if (labels.length < 2 && !isOnlyEveryday)
    return html`<${Empty} title="Too little was recorded"><p>A model needs rest and at least one gesture.</p><//>`;

  async function start() {
    await checkNewModel(name);
    await call("POST", at`/pipelines/${pipeline.name}/calibration/finish`);
    const submit = (job) => call("POST", "/jobs", { recordings: [calibration.recording], ...job });
    const onRunning = { pipeline: pipeline.name, model: name, swap: false };
    if (change) return submit({ kind: "gestures", ...onRunning, ...change });
    if (adapts) return submit({ kind: "adapt", ...onRunning });
    const rest = labels.includes(calibration.rest) && !follows ? calibration.rest : null;
    const taught = { recipe, rest, joints: recipe === "emg-joints" ? joints : null };
    await submit({ kind: "train", model: name, ...taught });
    if (fewest > 1) await submit({ kind: "cross_validate", ...taught });
  }
  const methods = Object.entries({ adapt: `Adapt ${model?.name}`, train: "Train anew" });
  return html`
    ${calibration.state === "review" && html`<p>That's all, and the wearer can relax. If a repetition went wrong, redo it below.</p>`}
    <${Form} class="row bottom" work=${start}>
      ${canAdapt && !isOnlyEveryday && !change && html`<${Field} label="Method"><${Select} options=${methods} value=${adapts ? "adapt" : "train"} onChoose=${setMethod} /><//>`}
      ${!adapts && !change && html`<${Field} label="Recipe"><${Select} options=${recipes} value=${recipe} onChoose=${onRecipe} /><//>`}
      <${Field} label="Model's name"><${NameInput} value=${name} onEdit=${setTyped} /><//>
      <${Submit} class=${isRetry ? "" : "primary"}>${change ? "Learn it" : adapts ? "Adapt" : "Train"}<//>
    <//>`;
}

function GoLive({ pipeline, result, onLive }) {
  if (pipeline.model === result.name && pipeline.armed) return html`<${Notice} tone="good">This model is live.<//>`;
  const isAdvised = result.is_better !== false && !result.neighbours?.some((each) => each.is_too_near);
  const hasOtherClasses = pipeline.model && result.classes.join("\n") !== pipeline.classes.join("\n");
  async function live(model) {
    await arm(pipeline, () => edit(pipeline.name, { model }));
    onLive();
    location.hash = link("run", pipeline.name);
  }
  return html`
    ${hasOtherClasses && html`<${Notice}>Its classes aren't those of ${pipeline.model}. Check that your controller knows them.<//>`}
    <div class="row">
      ${!isAdvised && pipeline.model && html`<${Button} class="primary large" work=${() => live(pipeline.model)}>Go on with ${pipeline.model}<//>`}
      <${Button} class=${isAdvised ? "primary large" : "large"} work=${() => live(result.name)}>Go live<//>
      <span class="faint">This arms the pipeline. A connected device will move.</span>
    </div>`;
}

export function Training(props) {
  const { pipeline, calibration, onLive } = props;
  const poll = usePoll("/jobs", 400);
  if (!poll.value) return html`<${Pending} poll=${poll} what="Loading the jobs" />`;
  const own = poll.value.filter(({ request }) => request.recordings?.join() === calibration.recording);
  const fit = own.findLast((job) => ["train", "adapt", "gestures"].includes(job.kind));
  const check = checkOf(fit, own);
  const isBusy = isUnfinished(fit) || isUnfinished(check);
  const made = fit?.state === "done" ? fit.result : null;
  // An adaptation checks itself, and fails if its model is unfit.
  const isChecked = (fit && fit.kind !== "train") || check?.state === "done";
  const isFit = made && isChecked && !check?.result.unfit && !made.unfit && !made.mixed_up?.length;
  const start = html`<${Start} ...${props} jobs=${poll.value} isRetry=${Boolean(made)} />`;
  return html`
    <${Panel} title=${made ? `Model ${made.name}` : "Train"}>
      <${Work} job=${fit} title=${fit?.kind === "adapt" ? "Adapting" : "Training"} />
      <${Work} job=${check} title="Checking on held-out repetitions" />
      ${check?.state === "done" && html`<${HeldOut} job=${check} caution=${pipeline.policy.caution} />`}
      ${made && fit.kind === "adapt" && html`<${Compared} result=${made} />`}
      ${made && fit.kind === "gestures" && html`<${Changed} result=${made} />`}
      ${made && html`<${Notices} texts=${[...new Set([...fit.warnings, ...made.warnings])]} />`}
      ${made && !isBusy && !isChecked && html`<${Notice}>This model is stored, but doesn't go live, since it hasn't been checked on held-out repetitions. That needs two of each gesture.<//>`}
      ${isFit && html`<${GoLive} pipeline=${pipeline} result=${made} onLive=${onLive} />`}
      ${check?.state === "done" && html`<${ReportButton} job=${check} />`}
      ${!isBusy && (made ? fit.kind !== "gestures" && html`<details><summary>Try another recipe</summary>${start}</details>` : start)}
    <//>`;
}
