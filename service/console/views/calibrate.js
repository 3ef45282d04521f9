// Calibrate: plan the gestures, follow the cues, and train. The service keeps the state, so a reload loses none.

import { at, call } from "../core/api.js";
import { useDraft, usePoll, useSettings, useState } from "../core/hooks.js";
import { gesturesOf, jointsOf, pairsOf } from "../core/joints.js";
import { useMarkerStreams } from "../core/pipelines.js";
import { Button, Field, Form, Input, Notice, Panel, Pending, Select, Submit, Tick, html } from "../core/ui.js";
import { Repetitions, Stage } from "./cues.js";
import { Gestures, Joints, OneGesture, changeOf, joined } from "./teaching.js";
import { Training } from "./training.js";

const ARM = { gestures: ["fist", "open", "flexion", "extension"], hold_s: 3, rest_s: 2 };
const EVERYDAY_S = 90;
const JOINTS = [
  ["wrist", "extension", "flexion"],
  ["hand", "open", "fist"],
];
/** Of a target to follow. The full effort comes first, since the others are shares of it. */
const LEVELS = [1, 0.5, 0.25, 0.75];
const USUAL = { recipe: "emg", rest: "rest", everyday_s: EVERYDAY_S, joints: JOINTS, isRandom: true, isVaried: true };
/** The presets that learn from cues, each with a plan that suits it. */
const PLANS = {
  emg: { ...ARM, repetitions: 3 },
  "emg-classic": { ...ARM, repetitions: 3 },
  "emg-hd": { ...ARM, repetitions: 3 },
  "emg-joints": { ...ARM, repetitions: 3 },
  "emg-proportional": { gestures: ["fist"], hold_s: 3, rest_s: 4, repetitions: 3 },
  "emg-brief": { gestures: ["snap", "tap", "flick"], hold_s: 2, rest_s: 2, repetitions: 8 },
  "motor-imagery": { gestures: ["left", "right"], hold_s: 5, rest_s: 4, repetitions: 12 },
  ssvep: { gestures: ["7 Hz", "15 Hz", "20 Hz"], hold_s: 5, rest_s: 4, repetitions: 3 },
};

function Planner({ pipeline, model, plan, change, onStart }) {
  const [typed, setTyped] = useDraft("gesture", "");
  const [wanted, setPurpose] = useState(pipeline.misfit ? "again" : "new");
  const [markers, setMarkers] = useState(null);
  const [wantsMarkers, setHasMarkers] = useState(false);
  const offered = useMarkerStreams(wantsMarkers);
  const [chosen, setChosen] = useDraft("change", { action: "add", added: "", old: null });
  const hasGestures = model?.classes.length > 0 && !model.recipe.epochs;
  const isCuedRegression =
    model?.classes.length === 0 && Object.values(model.controls).every(({ range }) => range.join() === "0,1");
  const canRecalibrate = hasGestures || isCuedRegression;
  const purposes = [
    ["new", "A new model"],
    ...(canRecalibrate ? [["again", `Recalibrate ${model.name}`]] : []),
    ...(hasGestures && !model.recipe.forces ? [["gesture", "Change a gesture"]] : []),
    ...(model?.rest_gate ? [["everyday", "Add everyday activity"]] : []),
  ];
  const purpose = purposes.some(([each]) => each === wanted) ? wanted : "new";
  const [isNew, isAgain, isChange, isEveryday] = ["new", "again", "gesture", "everyday"].map(
    (each) => each === purpose,
  );
  const isBrief = isNew ? plan.recipe === "emg-brief" : model.recipe.brief;
  const follows = isNew ? plan.recipe === "emg-proportional" : isCuedRegression;
  const hasMarkers = wantsMarkers && !follows;
  const joints = isNew && plan.recipe === "emg-joints" ? jointsOf(plan.joints) : null;
  const isEmg = isNew ? plan.recipe.startsWith("emg") : model.rest_gate;
  const hasEveryday = isEveryday || (isNew && !hasMarkers && isEmg);
  const everyday_s = hasEveryday ? Number(plan.everyday_s) : 0;
  const rest = (isNew ? hasMarkers && plan.rest.trim() : model.rest) || "rest";
  const { action, gesture } = isChange ? changeOf(chosen, model) : {};
  function cued() {
    if (isChange) return [gesture].filter(Boolean);
    if (!isNew) return follows ? Object.keys(model.controls) : gesturesOf(model);
    return joints
      ? [...Object.values(joints).flat(), ...(plan.hasPairs ? pairsOf(joints) : [])]
      : joined(plan.gestures, typed);
  }
  const gestures = cued();
  const repetitions = isAgain ? 1 + (isBrief || follows) : Number(plan.repetitions);
  const [hold_s, rest_s] = [plan.hold_s, plan.rest_s].map(Number);
  const seconds = Math.round(
    repetitions * gestures.length * (hold_s * (follows ? LEVELS.length : 1) + rest_s) + everyday_s,
  );

  async function begin(body) {
    const { recording } = await call("POST", at`/pipelines/${pipeline.name}/calibration`, body);
    onStart({ recording, method: isNew ? "train" : "adapt", change: isChange ? { [action]: gestures } : null });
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
      order: plan.isRandom ? "random" : "listed",
      ...(!plan.isVaried && { positions: [], efforts: [] }),
      ...(follows && { levels: LEVELS }),
      ...(isBrief && { reaction_s: 0 }),
    };
    await begin(body);
    if (!isNew || joints) return;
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
  const oneGesture = html`<${OneGesture} pipeline=${pipeline} model=${model} chosen=${chosen} onChange=${setChosen} />`;
  if (action === "drop") return html`<${Panel} title="Plan" class="narrow">${choice}${oneGesture}<//>`;
  const listing = html`
    <div class="field"><span>${follows ? "Movements, each of which becomes a control" : "Gestures, with rest before each"}</span>
      <${Gestures} gestures=${plan.gestures} onChange=${(gestures) => change({ gestures })} typed=${typed} setTyped=${setTyped} />
    </div>`;
  const teaching = html`
    <${Field} label="Recipe">
      <${Select} options=${Object.keys(PLANS)} value=${plan.recipe}
        onChoose=${(recipe) => change({ ...(PLANS[recipe].gestures === PLANS[plan.recipe]?.gestures ? {} : PLANS[recipe]), recipe })} />
    <//>
    ${joints ? html`<${Joints} plan=${plan} change=${change} />` : listing}`;
  const markerFields = html`
    <${Field} label="Marker stream" hint="A marker that names a gesture or ${rest} starts a cue. With no gestures listed, every marker does.">
      <${Select} options=${[[null, offered.length ? "Choose a stream" : "Looking for streams…"], ...offered]} value=${markers} onChoose=${setMarkers} />
    <//>
    ${isNew && html`<${Field} label="The marker for rest"><${Input} value=${plan.rest} onEdit=${(rest) => change({ rest })} /><//>`}`;
  const fields = html`
    ${isAgain ? html`<p>${repetitions > 1 ? "Two repetitions" : "One repetition"} of ${gestures.join(", ")}. The model keeps what it knows.</p>` : isChange ? oneGesture : teaching}
    ${follows && html`<small>The wearer follows a target through several efforts. No force sensor is needed.</small>`}
    <div class="row">
      ${!isAgain && !hasMarkers && number("repetitions", "Repetitions", 1, undefined, 1)}
      ${number("hold_s", hasMarkers ? "Longest cue, s" : "Hold, s", 1, 60, 0.1)}
      ${!hasMarkers && number("rest_s", "Rest, s", 1, 60, 0.1)}
      ${hasEveryday && number("everyday_s", "Other things, s", 0, 1800, 1)}
    </div>
    ${hasEveryday && html`<small>At the end the wearer does other things, such as typing, so that the model learns to refuse them.</small>`}
    ${!hasMarkers && html`<${Tick} checked=${plan.isRandom} onTick=${(isRandom) => change({ isRandom })}>Cue in a random order<//>`}
    ${!hasMarkers && isEmg && html`<${Tick} checked=${plan.isVaried} onTick=${(isVaried) => change({ isVaried })}>Vary the arm's position and the effort<//>`}
    ${!follows && html`<${Tick} checked=${hasMarkers} onTick=${setHasMarkers}>Take the cues from my own marker stream<//>`}
    ${hasMarkers && markerFields}
    ${isNew && !hasMarkers && repetitions === 1 && html`<${Notice}>A new model needs two repetitions to be checked, and goes live here only once it is.<//>`}
    ${!pipeline.has_signal && html`<${Notice} tone="bad">There is no signal. ${pipeline.problem}<//>`}`;
  const takes = !hasMarkers && `It takes ${seconds} s.`;
  return form({ work: start, isReady: gestures.length > 0 || hasMarkers, takes }, fields);
}

export function Calibrate({ pipeline, feed }) {
  const [plan, change] = useSettings("plan", { ...USUAL, ...PLANS.emg });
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
  const recipes = Object.keys(PLANS).filter((name) => (name === "emg-proportional") === calibration.levels.length > 0);
  const training = html`
    <${Training} pipeline=${pipeline} calibration=${calibration} model=${model} models=${models} onLive=${leave}
      planned=${started?.recording === calibration.recording ? started : {}} joints=${jointsOf(plan.joints)}
      recipe=${recipes.includes(plan.recipe) ? plan.recipe : recipes[0]} recipes=${recipes} onRecipe=${(recipe) => change({ recipe })} />`;
  const ending = isCueing
    ? html`<${Button} work=${finish}>${calibration.markers ? "Finish" : "Stop here"}<//>`
    : html`<${Button} work=${() => finish().then(leave)}>New calibration<//>`;
  return html`
    ${isCueing && html`<${Stage} pipeline=${pipeline} calibration=${calibration} feed=${feed} />`}
    ${calibration.state === "failed" && html`<${Notice} tone="bad">${calibration.problem}<//>`}
    ${!isCueing && training}
    <${Panel} title="Repetitions" class="repetitions" tools=${ending}>
      <${Repetitions} calibration=${calibration} redo=${isOver ? null : (cue) => call("POST", `${path}/redo`, { cue })} />
    <//>`;
}
