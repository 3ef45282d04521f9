// Stimuli: calibrate an SSVEP, P300 or motor-imagery model, and choose or write with it.

import { at, call } from "../core/api.js";
import { arm, stopping } from "../core/arming.js";
import {
  Shared,
  attempt,
  useDraft,
  useEffect,
  usePoll,
  useRef,
  useShared,
  useState,
  useTicker,
} from "../core/hooks.js";
import { checkOf } from "../core/jobs.js";
import { fetchModelNames, freeName } from "../core/names.js";
import { edit, useModel } from "../core/pipelines.js";
import {
  Button,
  Field,
  Figures,
  Form,
  Input,
  Notice,
  Notices,
  Panel,
  Progress,
  Select,
  Submit,
  html,
} from "../core/ui.js";
import { meaningOf, stateOf } from "../core/words.js";
import { DELETE, Imagery, Lights, Speller, paradigmOf } from "../stimuli/paradigms.js";
import { Session, markersOf } from "../stimuli/session.js";
import { HeldOut, Work } from "./training.js";

const KINDS = {
  p300: { title: "Speller (P300)", count: "Letters", repetitions: 10, make: () => new Speller() },
  ssvep: {
    title: "Flickering lights (SSVEP)",
    count: "Repetitions",
    repetitions: 4,
    choices: ["Frequencies in Hz", "7, 9, 11, 13", "\\s*\\d+(\\.\\d+)?\\s*(,\\s*\\d+(\\.\\d+)?\\s*){1,11}"],
    make: (names) => new Lights(Object.fromEntries(names.map((hz) => [`${Number(hz)} Hz`, Number(hz)]))),
  },
  "motor-imagery": {
    title: "Imagined movements",
    count: "Repetitions",
    repetitions: 15,
    choices: ["Movements", "left, right", "[^,]+(,[^,]+){0,7}"],
    make: (names) => new Imagery([...new Set(names)].filter((name) => name !== "rest")),
  },
};
const WORKING = ["active", "rejected", "idle"];

/** Asked again after each reload, since another person may sit at the screen by then. */
const accepted = new Shared(false);

const Warning = () => html`
  <${Notice} tone="bad">
    <span>
      <b>Flashing lights can cause a seizure in people with photosensitive epilepsy,</b> who may not know that they have it. Don't use this if
      you or a relative have had a seizure. Stop if you feel dizzy, see oddly, or twitch. Warn others who can see the screen. Esc stops the flashing.
    </span>
    <button type="button" onClick=${() => accepted.set(true)}>I accept</button>
  <//>`;

function textOf(selections, paradigm) {
  if (!(paradigm instanceof Speller)) return selections.join(" · ");
  const kept = selections.reduce((all, each) => (each === DELETE ? all.slice(0, -1) : [...all, each]), []);
  return kept.map((each) => (each === "_" ? " " : each.length > 1 ? `${each} ` : each)).join("");
}

function Screen({ pipeline, feed, canvas, run, isRunning }) {
  const session = run?.session;
  useTicker(
    100,
    () => session && `${session.prompt} ${session.selections.length} ${session.spoiled} ${feed.current?.state}`,
  );
  const state = stateOf(pipeline, feed.current?.state);
  const isStuck = isRunning && !run.calibrates && !WORKING.includes(state);
  return html`
    <section class="panel screen" aria-label="Screen" hidden=${!run}>
      <div class="row">
        <b role="status">${isStuck ? meaningOf(state, feed.current?.reason) : isRunning ? session.prompt : "Stopped."}</b>
        ${run?.calibrates ? html`<${Progress} label="Calibration" share=${session.progress} step="" />` : html`<output aria-label="Selected">${session && textOf(session.selections, session.paradigm)}</output>`}
        ${isRunning && html`<button type="button" data-always onClick=${() => session.stop()}>Stop</button>`}
      </div>
      <canvas ref=${canvas} role="img" aria-label="The stimuli" hidden=${!isRunning} />
      ${
        session?.frames.periodMs > 0 &&
        html`<${Figures} items=${[
          ["Frames a second", (1000 / session.frames.periodMs).toFixed(1)],
          ["Dropped frames", session.dropped],
          ["Spoiled trials", session.spoiled],
        ]} />`
      }
    </section>`;
}

function Plan({ pipeline, usual, start }) {
  const [chosen, setKind] = useDraft(`stimuli-${pipeline.name}`, null);
  const name = chosen ?? usual?.constructor.recipe ?? "p300";
  const kind = KINDS[name];
  const [typed, setTyped] = useState({});
  const { choices = kind.choices?.[1] ?? "", repetitions = kind.repetitions } = typed[name] ?? {};
  const change = (changes) => setTyped({ ...typed, [name]: { ...typed[name], ...changes } });
  const paradigm = kind.make(
    choices
      .split(",")
      .map((each) => each.trim())
      .filter(Boolean),
  );
  const isWarned = useShared(accepted) || !paradigm.constructor.flashes;
  return html`
    <${Panel} title="Calibrate">
      <${Form} class="row bottom" work=${() => start(paradigm, Number(repetitions))}>
        <${Field} label="Paradigm"><${Select} options=${Object.entries(KINDS).map(([key, { title }]) => [key, title])} value=${name} onChoose=${setKind} /><//>
        ${kind.choices && html`<${Field} label=${kind.choices[0]}><${Input} required pattern=${kind.choices[2]} value=${choices} onEdit=${(choices) => change({ choices })} /><//>`}
        <${Field} label=${kind.count}><${Input} type="number" required min="2" max=${name === "p300" ? 26 : 200} value=${repetitions} onEdit=${(repetitions) => change({ repetitions })} /><//>
        <${Submit} disabled=${!isWarned || !pipeline.has_signal || Boolean(pipeline.recording)}>Calibrate<//>
      <//>
      <small>This disarms the amplifier's pipelines, records, and then trains a model.</small>
    <//>`;
}

function Trained({ pipeline, recording }) {
  const jobs = (usePoll("/jobs", 500).value ?? []).filter(({ request }) => request.recordings?.join() === recording);
  const fit = jobs.findLast((job) => job.kind === "train");
  const check = checkOf(fit, jobs);
  const made = fit?.state === "done" && fit.result;
  const isFit = made && check?.state === "done" && !check.result.unfit;
  async function live() {
    const { stream } = await call("POST", at`/pipelines/${pipeline.name}/markers`, {});
    await edit(pipeline.name, { model: made.name, markers: markersOf(stream) });
  }
  if (!fit || (made.name === pipeline.model && pipeline.armed)) return null;
  return html`
    <${Panel} title=${made ? `Model ${made.name}` : "Train"}>
      <${Work} job=${fit} title="Training" />
      <${Work} job=${check} title="Checking on held-out trials" />
      ${isFit && html`<div class="row"><${Button} class="primary large" work=${() => arm(pipeline, live)}>Go live<//><span class="faint">This arms the pipeline.</span></div>`}
      ${check?.state === "done" && html`<${HeldOut} job=${check} caution=${pipeline.policy.caution} />`}
      ${made && html`<${Notices} texts=${made.warnings} />`}
    <//>`;
}

/** Whether the view is of use: the pipeline has no model yet, or one that selects. */
export const offersStimuli = (pipeline) => Boolean(pipeline) && (!pipeline.model || pipeline.selects);

export function Stimuli({ pipeline, feed }) {
  const own = paradigmOf(useModel(pipeline));
  const canvas = useRef();
  const [run, setRun] = useState(null);
  const [ended, setEnded] = useState(null);
  const [recording, setRecording] = useDraft(`stimuli-recording-${pipeline.name}`, null);
  const isAccepted = useShared(accepted);
  const isRunning = Boolean(run) && ended !== run;

  function start(paradigm, repetitions) {
    if (paradigm.constructor.flashes && !accepted.value) return;
    setRun({
      session: new Session(pipeline, feed, paradigm, canvas.current),
      repetitions,
      calibrates: repetitions > 0,
    });
  }
  async function work({ session, repetitions, calibrates }) {
    await (calibrates ? session.calibrate(repetitions) : session.use(pipeline.markers));
    if (!session.recording) return;
    const job = { recipe: session.paradigm.constructor.recipe, recordings: [session.recording] };
    const model = freeName(`${pipeline.name}-${job.recipe}`, await fetchModelNames());
    await call("POST", "/jobs", { kind: "train", model, ...job });
    await call("POST", "/jobs", { kind: "cross_validate", ...job });
    setRecording(session.recording);
  }
  // Esc, Disarm, hiding the page and leaving the view each stop the stimuli.
  useEffect(() => {
    if (!run) return;
    const stop = () => run.session.stop();
    stopping.listeners.add(stop);
    document.addEventListener("visibilitychange", stop);
    attempt(() => work(run)).then(() => setEnded(run));
    return () => {
      stop();
      stopping.listeners.delete(stop);
      document.removeEventListener("visibilitychange", stop);
    };
  }, [run]);

  const canUse = own && pipeline.armed && pipeline.has_signal && (isAccepted || !own.constructor.flashes);
  return html`
    ${!isAccepted && !isRunning && html`<${Warning} />`}
    <${Screen} pipeline=${pipeline} feed=${feed} canvas=${canvas} run=${run} isRunning=${isRunning} />
    ${
      !isRunning &&
      html`
        ${recording && html`<${Trained} pipeline=${pipeline} recording=${recording} />`}
        ${
          own &&
          html`
            <${Panel} title="Use">
              <div class="row">
                <button type="button" class="primary large" disabled=${!canUse} onClick=${() => start(own, 0)}>Start</button>
                <span class="faint">${pipeline.armed ? "Each selection goes to the pipeline's subscribers. The pipeline takes its markers from here." : "Arm the pipeline first."}</span>
              </div>
            <//>`
        }
        <${Plan} pipeline=${pipeline} usual=${own} start=${start} />`
    }`;
}
