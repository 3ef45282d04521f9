// Calibrate: plan the gestures, follow the cues, and train. The service keeps the state, so a reload loses none.

import { at, call } from "../core/api.js";
import { useDraft, usePoll, useSettings, useState } from "../core/hooks.js";
import { useMarkerStreams } from "../core/pipelines.js";
import { Button, Field, Form, Input, Notice, Panel, Pending, Select, Submit, Tick, html } from "../core/ui.js";
import { Repetitions, Stage } from "./cues.js";
import { Training } from "./training.js";

const ARM = { gestures: ["fist", "open", "flexion", "extension"], hold_s: 3, rest_s: 2 };
const EVERYDAY_S = 90;
/** The presets that learn from cues, each with a plan that suits it. */
const PLANS = {
  emg: { ...ARM, repetitions: 3 },
  "emg-classic": { ...ARM, repetitions: 3 },
  "emg-hd": { ...ARM, repetitions: 3 },
  "emg-brief": { gestures: ["snap", "tap", "flick"], hold_s: 2, rest_s: 2, repetitions: 8 },
  "motor-imagery": { gestures: ["left", "right"], hold_s: 5, rest_s: 4, repetitions: 12 },
  ssvep: { gestures: ["7 Hz", "15 Hz", "20 Hz"], hold_s: 5, rest_s: 4, repetitions: 3 },
};

const joined = (gestures, typed) => [...new Set([...gestures, typed.trim()])].filter(Boolean);

function Gestures({ gestures, onChange, typed, setTyped }) {
  function add() {
    onChange(joined(gestures, typed));
    setTyped("");
  }
  function addOnEnter(event) {
    if (event.key !== "Enter") return;
    event.preventDefault();
    add();
  }
  const chip = (name) => html`
    <button type="button" class="chip" key=${name} aria-label="Remove ${name}" onClick=${() => onChange(gestures.filter((each) => each !== name))}>
      ${name} <span aria-hidden="true">×</span>
    </button>`;
  return html`
    <div class="row" role="group" aria-label="Gestures">
      ${gestures.map(chip)}
      <${Input} aria-label="Another gesture" placeholder="Another gesture" maxlength="64" value=${typed} onEdit=${setTyped} onKeyDown=${addOnEnter} />
      <button type="button" onClick=${add}>Add</button>
    </div>`;
}

function Planner({ pipeline, model, plan, change, onStart }) {
  const [typed, setTyped] = useDraft("gesture", "");
  const [wanted, setPurpose] = useState(pipeline.misfit ? "again" : "new");
  const [markers, setMarkers] = useState(null);
  const [hasMarkers, setHasMarkers] = useState(false);
  const offered = useMarkerStreams(hasMarkers);
  const canRecalibrate = model?.classes.length > 0 && !model.recipe.epochs;
  const purposes = [
    ["new", "A new model"],
    ...(canRecalibrate ? [["again", `Recalibrate ${model.name}`]] : []),
    ...(model?.rest_gate ? [["everyday", "Add everyday activity"]] : []),
  ];
  const purpose = purposes.some(([each]) => each === wanted) ? wanted : "new";
  const [isAgain, isEveryday] = [purpose === "again", purpose === "everyday"];
  const isBrief = isAgain ? model.recipe.brief : plan.recipe === "emg-brief";
  const hasEveryday = isEveryday || (!isAgain && !hasMarkers && plan.recipe.startsWith("emg"));
  const everyday_s = hasEveryday ? Number(plan.everyday_s) : 0;
  const rest = (isAgain ? model.rest : hasMarkers && plan.rest.trim()) || "rest";
  const gestures = isAgain ? model.classes.filter((name) => name !== rest) : joined(plan.gestures, typed);
  const repetitions = isAgain ? 1 + isBrief : Number(plan.repetitions);
  const [hold_s, rest_s] = [plan.hold_s, plan.rest_s].map(Number);
  const seconds = Math.round(repetitions * gestures.length * (hold_s + rest_s) + everyday_s);

  async function begin(body) {
    const { recording } = await call("POST", at`/pipelines/${pipeline.name}/calibration`, body);
    onStart({ recording, method: purpose === "new" ? "train" : "adapt" });
  }
  async function start() {
    if (hasMarkers && !markers) throw new Error("Choose the stream that has your markers.");
    const body = {
      gestures: gestures.length ? gestures : null,
      repetitions,
      hold_s,
      rest_s,
      rest,
      everyday_s,
      markers: hasMarkers ? { name: markers } : null,
      ...(isBrief && { reaction_s: 0 }),
    };
    await begin(body);
    if (isAgain) return;
    change({ gestures });
    setTyped("");
  }
  const number = (key, label, min, max, step) => html`
    <${Field} label=${label}>
      <${Input} type="number" required min=${min} max=${max} step=${step} value=${plan[key]} onEdit=${(value) => change({ [key]: value })} />
    <//>`;
  const choice = html`
    <div class="segments" role="group" aria-label="What to do">
      ${purposes.map(([each, text]) => html`<button type="button" aria-pressed=${each === purpose} onClick=${() => setPurpose(each)}>${text}</button>`)}
    </div>`;
  const form = ({ work, isReady, takes }, fields) => html`
    <${Panel} title="Plan" class="narrow">
      <${Form} class="stack" work=${work}>
        ${purposes.length > 1 && choice}
        ${fields}
        <div class="row">
          <${Submit} class="primary large" disabled=${!pipeline.has_signal || !isReady}>Start<//>
          <span class="faint">${takes} Every pipeline on this stream is disarmed first.</span>
        </div>
      <//>
    <//>`;
  if (isEveryday) {
    const fields = html`
      <p>Do what gives false starts, but make no gesture. ${model.name} learns to refuse it, and keeps what it knows.</p>
      <div class="row">${number("everyday_s", "Other things, s", 2, 1800, 1)}</div>`;
    return form({ work: () => begin({ everyday_s }), isReady: true }, fields);
  }
  const teaching = html`
    <${Field} label="Recipe">
      <${Select} options=${Object.keys(PLANS)} value=${plan.recipe}
        onChoose=${(recipe) => change({ ...(PLANS[recipe].gestures === PLANS[plan.recipe]?.gestures ? {} : PLANS[recipe]), recipe })} />
    <//>
    <div class="field"><span>Gestures, with rest before each</span>
      <${Gestures} gestures=${plan.gestures} onChange=${(gestures) => change({ gestures })} typed=${typed} setTyped=${setTyped} />
    </div>`;
  const markerFields = html`
    <${Field} label="Marker stream" hint="A marker that names a gesture or ${rest} starts a cue. With no gestures listed, every marker does.">
      <${Select} options=${[[null, offered.length ? "Choose a stream" : "Looking for streams…"], ...offered]} value=${markers} onChoose=${setMarkers} />
    <//>
    ${!isAgain && html`<${Field} label="The marker for rest"><${Input} value=${plan.rest} onEdit=${(rest) => change({ rest })} /><//>`}`;
  const fields = html`
    ${isAgain ? html`<p>${isBrief ? "Two repetitions" : "One repetition"} of ${gestures.join(", ")}. The model keeps what it knows.</p>` : teaching}
    <div class="row">
      ${!isAgain && !hasMarkers && number("repetitions", "Repetitions", 1, 20, 1)}
      ${number("hold_s", hasMarkers ? "Longest cue, s" : "Hold, s", 1, 60, 0.1)}
      ${!hasMarkers && number("rest_s", "Rest, s", 1, 60, 0.1)}
      ${hasEveryday && number("everyday_s", "Other things, s", 0, 1800, 1)}
    </div>
    ${hasEveryday && html`<small>At the end the wearer does other things, such as typing, so that the model learns to refuse them.</small>`}
    <${Tick} checked=${hasMarkers} onTick=${setHasMarkers}>Take the cues from my own marker stream<//>
    ${hasMarkers && markerFields}
    ${!isAgain && !hasMarkers && repetitions === 1 && html`<${Notice}>A new model needs two repetitions to be checked, and goes live here only once it is.<//>`}
    ${!pipeline.has_signal && html`<${Notice} tone="bad">There is no signal. ${pipeline.problem}<//>`}`;
  const takes = !hasMarkers && `It takes ${seconds} s.`;
  return form({ work: start, isReady: gestures.length > 0 || hasMarkers, takes }, fields);
}

export function Calibrate({ pipeline, feed }) {
  const [plan, change] = useSettings("plan", { recipe: "emg", rest: "rest", everyday_s: EVERYDAY_S, ...PLANS.emg });
  const [{ left, started }, remember] = useSettings(`calibration-${pipeline.name}`, {});
  const path = at`/pipelines/${pipeline.name}/calibration`;
  const poll = usePoll(pipeline.calibration ? path : null, 250);
  const models = usePoll("/models", 2000).value ?? [];
  const model = models.find((each) => each.name === pipeline.model);
  const calibration = poll.value;

  const isOver = ["finished", "failed"].includes(calibration?.state);
  if (!pipeline.calibration || (isOver && left === calibration.recording)) {
    return html`<${Planner} pipeline=${pipeline} model=${model} plan=${plan} change=${change} onStart=${(started) => remember({ started })} />`;
  }
  if (!calibration || poll.error) return html`<${Pending} poll=${poll} what="Loading the calibration" />`;
  const finish = () => call("POST", `${path}/finish`);
  const leave = () => remember({ left: calibration.recording });
  const isCueing = !isOver && calibration.state !== "review";
  const training = html`
    <${Training} pipeline=${pipeline} calibration=${calibration} model=${model} models=${models} onLive=${leave}
      planned=${started?.recording === calibration.recording ? started.method : null} recipe=${plan.recipe} recipes=${Object.keys(PLANS)} onRecipe=${(recipe) => change({ recipe })} />`;
  const ending = isCueing
    ? html`<${Button} work=${finish}>${calibration.markers ? "Finish" : "Stop here"}<//>`
    : html`<${Button} work=${() => finish().then(leave)}>New calibration<//>`;
  return html`
    ${isCueing && html`<${Stage} calibration=${calibration} feed=${feed} />`}
    ${calibration.state === "failed" && html`<${Notice} tone="bad">${calibration.problem}<//>`}
    ${!isCueing && training}
    <${Panel} title="Repetitions" class="repetitions" tools=${ending}>
      <${Repetitions} calibration=${calibration} redo=${isOver ? null : (cue) => call("POST", `${path}/redo`, { cue })} />
    <//>`;
}
