// The form that starts a job on a recording.

import { call } from "../core/api.js";
import { useDraft, useLayoutEffect, usePoll, useRef } from "../core/hooks.js";
import { checkNewModel, fetchModelNames, freeName } from "../core/names.js";
import { Field, Form, Input, NameInput, Select, Submit, html } from "../core/ui.js";
import { ReadFields, inFormWords, readOf, textsOf } from "./reading.js";

export const KINDS = { train: "Train", evaluate: "Evaluate", cross_validate: "Cross-validate", export_features: "Export features" };
const BLANK = { kind: "train", recipe: "emg", read: {}, rest: "", classes: "", showsOptions: false };

/** Returns a function that fills the form in from a job's request, and takes the user to it. */
export function useFillIn() {
  const [, setOwn] = useDraft("job", BLANK);
  return ({ kind, recipe = BLANK.recipe, recordings, background, model, read, rest, classes }) =>
    setOwn({
      kind,
      recipe,
      model: kind === "train" ? undefined : model, // A training that failed has made none.
      recording: recordings[0],
      background: background?.[0],
      read: textsOf(read),
      rest: rest ?? "",
      classes: String(classes ?? ""),
      showsOptions: true,
      wantsFocus: true,
    });
}

/** `taken` has the names that a new model can't have. */
export function JobForm({ models, recordings, taken }) {
  const presets = Object.keys(usePoll("/recipes", 600_000).value?.presets ?? {});
  const [own, setOwn] = useDraft("job", BLANK);
  const set = (key) => (value) => setOwn({ ...own, [key]: value });
  const box = useRef();
  useLayoutEffect(() => {
    if (!own.wantsFocus) return;
    box.current.querySelector("select").focus();
    set("wantsFocus")(false);
  }, [own.wantsFocus]);
  const [files, names] = [recordings, models].map((all) => all.map(({ name }) => name));
  const offered = recordings.map(({ name, state }) => [name, state === "failed" ? `${name} (ended early)` : name]);
  const recording = files.includes(own.recording) ? own.recording : files[0];
  const background = files.includes(own.background) ? own.background : null;
  // The list may be a poll behind. No other model stands in for a chosen one: the service refuses one that is gone.
  const model = own.model ?? names[0];
  if (own.model && !names.includes(model)) names.push(model);
  const nameAmong = (others) => own.name ?? freeName(recording.replace(/\.[^.]*$/, ""), others);
  const { kind, recipe } = own;
  async function start() {
    const name = nameAmong(await fetchModelNames()); // `taken` may be a poll behind.
    if (kind === "train") await checkNewModel(name);
    const classes = own.classes.trim() ? own.classes.split(",").map((each) => each.trim()) : null;
    const taught = { recipe, rest: own.rest.trim() || null, classes };
    const exported = { ...taught, windows: true };
    const rest = { train: { ...taught, model: name }, evaluate: { model }, cross_validate: taught, export_features: exported }[kind];
    const inputs = { recordings: [recording], background: background ? [background] : [], read: readOf(own.read) };
    await call("POST", "/jobs", { kind, ...inputs, ...rest }).catch((error) => {
      throw new Error(inFormWords(error.message));
    });
    if (own.name) set("name")(undefined);
  }
  const given = Object.keys(readOf(own.read)).length + [own.rest, own.classes].filter((text) => text.trim()).length;
  const choice = (label, key, options, value) =>
    html`<${Field} label=${label}><${Select} options=${options} value=${value} onChoose=${set(key)} /><//>`;
  const entry = (label, key, hint) =>
    html`<${Field} label=${label} hint=${hint}><${Input} aria-label=${label} value=${own[key]} onEdit=${set(key)} /><//>`;
  return html`
    <${Form} class="stack" work=${start}>
      <div class="row bottom" ref=${box}>
        ${choice("Job", "kind", Object.entries(KINDS), kind)}
        ${kind === "evaluate" ? choice("Model", "model", names, model) : choice("Recipe", "recipe", presets, recipe)}
        ${choice("Recording", "recording", offered, recording)}
        ${files.length > 1 && choice("Everyday activity", "background", [[null, "None"], ...offered], background)}
        ${kind === "train" && html`<${Field} label="Model's name"><${NameInput} value=${nameAmong(taken)} onEdit=${set("name")} /><//>`}
        <${Submit} disabled=${kind === "evaluate" && !model}>Start the job<//>
      </div>
      <details open=${own.showsOptions} onToggle=${(event) => set("showsOptions")(event.target.open)}>
        <summary>Reading options${given > 0 && `: ${given} set`}</summary>
        <div class="options">
          <${ReadFields} texts=${own.read} onEdit=${set("read")} />
          ${kind !== "evaluate" && entry("Rest", "rest", "The label that means rest")}
          ${kind !== "evaluate" && entry("Classes", "classes", "The labels to learn, with commas")}
        </div>
      </details>
    <//>`;
}
