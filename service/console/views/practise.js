// Practise: steer a cursor into targets with the live commands.

import { at, call } from "../core/api.js";
import { attempt, useEffect, useFrames, useRef, useSettings, useState, useTicker } from "../core/hooks.js";
import { AND } from "../core/joints.js";
import { link, prompt, useModel } from "../core/pipelines.js";
import { Button, Empty, Field, Fitted, Notice, Panel, Select, Tick, html } from "../core/ui.js";
import { STATES, stateOf } from "../core/words.js";
import { shareOf } from "../plots/timeline.js";
import { DWELL_S, LIMIT_S, RADIUS, Reach, TARGETS, scoreOf } from "./reach.js";
import { Scores } from "./scores.js";

const SPEED = 0.5;
const HINT_S = 2;
const LONGEST_MOVE_S = 0.5;
const MOST_RUNS = 10;
const RUNNING = ["active", "rejected", "idle", "warming_up"];
const WAYS = {
  Left: { step: [-1, 0], usual: ["flexion", "left"] },
  Right: { step: [1, 0], usual: ["extension", "right"] },
  Up: { step: [0, 1], usual: ["open", "up"] },
  Down: { step: [0, -1], usual: ["fist", "down"] },
};
const AXES = ["Across", "Up and down"];

/** A classifier has a class for each way. A regression, or a model of joints, has a control for each axis. */
function usualMapping(names, classifies) {
  if (!classifies) return Object.fromEntries(AXES.map((axis, place) => [axis, names[place] ?? null]));
  const named = Object.values(WAYS).map(({ usual }) => names.find((name) => usual.includes(name.toLowerCase())));
  const spare = names.filter((name) => !named.includes(name));
  return Object.fromEntries(Object.keys(WAYS).map((way, place) => [way, named[place] ?? spare.shift() ?? null]));
}

/** The mapping that the user chose, as long as it suits the model. */
function mappingFor(chosen, names, classifies) {
  const usual = usualMapping(names, classifies);
  return Object.keys(usual).every((way) => [null, ...names].includes(chosen?.[way])) ? chosen : usual;
}

/** Where a message takes the cursor in `seconds`. */
function moved(cursor, message, seconds, mapping, controls, classifies) {
  if (message.state !== "active") return cursor;
  if (classifies) {
    const step = WAYS[Object.keys(WAYS).find((way) => mapping[way] === message.label)]?.step ?? [0, 0];
    return cursor.map((part, axis) => part + step[axis] * SPEED * (message.controls.speed ?? 1) * seconds);
  }
  return cursor.map((part, axis) => {
    const name = mapping[AXES[axis]],
      value = message.controls[name] ?? null;
    if (value === null || !controls[name]) return part;
    const { kind, range } = controls[name];
    return kind === "position"
      ? 2 * shareOf(value, range) - 1
      : part + (2 * SPEED * seconds * value) / Math.max(...range.map(Math.abs));
  });
}

/** The class that gets nearer, or null for rest. One that still helps is kept, so that the hint doesn't flicker. */
function hintFor(task, mapping, last) {
  if (!task.isUnderWay || task.isInside) return null;
  const gain = (way) =>
    WAYS[way].step.reduce((sum, part, axis) => sum + part * (task.target[axis] - task.cursor[axis]), 0);
  const ways = Object.keys(WAYS).filter((way) => mapping[way] !== null && gain(way) > RADIUS / 2);
  const kept = ways.find((way) => mapping[way] === last);
  return mapping[kept ?? ways.sort((one, other) => gain(other) - gain(one))[0]] ?? null;
}

/** The same for joints, whose `movements` are by the ways. Both move at once where the model has that class. */
function jointHint(task, movements, classes) {
  const { Left, Right, Up, Down } = movements;
  const none = { Left: null, Right: null, Up: null, Down: null };
  const parts = [
    { Left, Right },
    { Up, Down },
  ]
    .map((own) => hintFor(task, { ...none, ...own }))
    .filter(Boolean);
  return (
    [parts, parts.toReversed()].map((each) => each.join(AND)).find((name) => classes.includes(name)) ?? parts[0] ?? null
  );
}

/** The movement for each way, from the joint of each axis. */
function movementsOf(mapping, joints) {
  const [[Right = null, Left = null], [Up = null, Down = null]] = AXES.map((axis) => joints[mapping[axis]] ?? []);
  return { Left, Right, Up, Down };
}

function keepInHistory({ name, model, history }, results) {
  const { seconds, efficiency } = scoreOf(results);
  const reached = results.filter((result) => result.isReached).length;
  const score = { model, targets: TARGETS, reached, mean_s: seconds, efficiency: Math.min(efficiency, 1) };
  if (history) attempt(() => call("POST", at`/history/${name}/practice`, score));
}

const Target = ({ task: { target, dwelt, trail } }) => html`
  <circle class="target" cx=${target[0]} cy=${target[1]} r=${RADIUS} />
  <circle class="dwell" cx=${target[0]} cy=${target[1]} r=${RADIUS * (dwelt / DWELL_S)} />
  <polyline class="trail" points=${trail.join(" ")} />`;

function Arena({ task, mapping }) {
  const [x, y] = task?.cursor ?? [0, 0];
  return html`
    <div class="arena">
      <svg viewBox="-1.1 -1.1 2.2 2.2" role="img" aria-label="The cursor and its target">
        <path class="rule" d="M-1 0H1M0-1V1M-1-1H1V1H-1z" />
        <g transform="scale(1 -1)">
          ${task?.target && html`<${Target} task=${task} />`}
          <circle class="cursor" cx=${x} cy=${y} r="0.035" />
        </g>
      </svg>
      ${Object.keys(WAYS).map((way) => mapping[way] && html`<span class="way ${way.toLowerCase()}">${mapping[way]}</span>`)}
    </div>`;
}

function Practice({ pipeline, joints, feed }) {
  const classifies = pipeline.classes.length > 0 && !joints;
  const names = classifies ? pipeline.classes.filter((name) => name !== pipeline.rest) : Object.keys(pipeline.controls);
  const [kept, keep] = useSettings(`practice-${pipeline.name}`, { hasHints: true, runs: [] });
  const mapping = mappingFor(kept.mapping, names, classifies);
  const movements = joints ? movementsOf(mapping, joints) : mapping;
  const hasHints = pipeline.classes.length > 0 && kept.hasHints;
  const [task, setTask] = useState(null);
  const last = useRef({ time: 0, hint: null, hintedAt: -Infinity }).current;
  const isOn = Boolean(task?.target);
  const state = stateOf(pipeline, feed.current?.state);
  useTicker(isOn ? 30 : 250);
  useEffect(() => {
    const skip = () => (last.time = performance.now() / 1000); // A hidden page has no frames, and its time doesn't count.
    document.addEventListener("visibilitychange", skip);
    return () => document.removeEventListener("visibilitychange", skip);
  }, []);
  useFrames(16, () => {
    const now = performance.now() / 1000,
      seconds = now - last.time,
      message = feed.current;
    last.time = now;
    if (!task?.target || !RUNNING.includes(message?.state)) return;
    task.advance(
      seconds,
      moved(task.cursor, message, Math.min(seconds, LONGEST_MOVE_S), mapping, pipeline.controls, classifies),
    );
    const [run, ...earlier] = kept.runs;
    if (task.results.length > run.results.length) keep({ runs: [{ ...run, results: [...task.results] }, ...earlier] });
    if (!task.target) keepInHistory(pipeline, task.results);
    const nearer = () => (joints ? jointHint(task, movements, pipeline.classes) : hintFor(task, mapping, last.hint));
    const hint = (task.target && nearer()) ?? pipeline.rest;
    if (hasHints && hint && (hint !== last.hint || now - last.hintedAt > HINT_S / 2)) {
      last.hintedAt = now;
      prompt(pipeline.name, hint, HINT_S).catch(() => {}); // The hint is on the screen anyway.
    }
    last.hint = hint;
  });

  const directions = Object.entries(WAYS)
    .filter(([way, { step }]) => movements[pipeline.classes.length ? way : AXES[step[0] ? 0 : 1]] !== null)
    .map(([, { step }]) => step);
  function start() {
    setTask(new Reach(directions));
    const earlier = kept.runs.filter((run) => run.results.length);
    keep({ runs: [{ startedAt: Date.now(), model: pipeline.model, results: [] }, ...earlier].slice(0, MOST_RUNS) });
  }
  function assign(way, name) {
    const freed = Object.entries(mapping).map(([each, own]) => [each, own === name ? null : own]);
    keep({ mapping: { ...Object.fromEntries(freed), [way]: name } });
  }
  const secondsLeft = Math.ceil(LIMIT_S - Math.max(task?.seconds, 0));
  const advice = (hasHints && last.hint) || "Reach the target";
  const whileOn = RUNNING.includes(state) ? advice : `Paused: ${STATES[state][0].toLowerCase()}`;
  const headline = isOn ? whileOn : task ? "Finished" : "Ready";
  const choice = (way) => html`
    <${Field} label=${way}>
      <${Select} disabled=${isOn} options=${[[null, "None"], ...names]} value=${mapping[way]} onChoose=${(name) => assign(way, name)} />
    <//>`;
  return html`
    <${Panel} title="Field" tools=${html`
      ${isOn && html`<span class="faint">Target ${task.results.length + 1} of ${TARGETS}, ${secondsLeft} s left</span>`}
      <${Button} class=${isOn ? "large" : "primary large"} disabled=${!directions.length}
        work=${isOn ? () => setTask(null) : start}>${isOn ? "Stop" : "Start"}<//>`}>
      <${Fitted} class="headline" text=${headline} />
      <${Arena} task=${isOn ? task : null} mapping=${movements} />
    <//>
    <div class="stack">
      <${Panel} title="Task">
        <p>Move the dot into each ring within ${LIMIT_S} s, and keep it there for ${DWELL_S} s.</p>
        <div class="mapping">${Object.keys(mapping).map(choice)}</div>
        ${pipeline.classes.length > 0 && html`<${Tick} checked=${hasHints} onTick=${(hasHints) => keep({ hasHints })}>Give hints. They go out as cues, which the simulated amplifier follows<//>`}
        ${!pipeline.armed && html`<${Notice}>The task needs commands, so arm the pipeline. A connected device will move too.<//>`}
      <//>
      <${Panel} title="Results"><${Scores} runs=${kept.runs} isOn=${isOn} /><//>
    </div>`;
}

export function Practise({ pipeline, feed }) {
  const model = useModel(pipeline);
  const recipe = useRef();
  recipe.current = model?.recipe ?? recipe.current; // A run goes on through an update from use.
  const key = JSON.stringify([pipeline.classes, pipeline.controls]);
  if (pipeline.model_id)
    return (
      recipe.current &&
      html`<${Practice} key=${key} pipeline=${pipeline} joints=${recipe.current.joints} feed=${feed} />`
    );
  return html`<${Empty} title="This pipeline runs no model"><p><a href=${link("calibrate", pipeline.name)}>Calibrate</a> first.</p><//>`;
}
