// The form that imports a network, or trees, together with the export that it was trained on.

import { at, upload } from "../core/api.js";
import { useDraft } from "../core/hooks.js";
import { checkNewModel, freeName } from "../core/names.js";
import { Field, Form, Input, NameInput, Notice, Progress, Select, Submit, Tick, html } from "../core/ui.js";

const BLANK = { sources: [], classes: "", beside: null, weight: "1", outputs: null, check: true };
const OUTPUTS = [
  [null, "Told from the rows"],
  ["logits", "Logits"],
  ["probabilities", "Probabilities"],
];
/** What each field of the request is called here. The service's messages name them. */
const WORDS = {
  "check: false": "“Check it on the exported rows”, unticked",
  samples_first: "“Samples come before channels”",
  new_last_layer: "“Fit a new last layer”",
  "--windows": "the job “Export features”",
};

const inWords = (text) => text.replace(new RegExp(Object.keys(WORDS).join("|"), "g"), (key) => WORDS[key]);

/** A chosen file outlives the view, unlike an input's own value. */
const Files = ({ label, hint, files, onChoose, ...rest }) => html`
  <${Field} label=${label} hint=${files.map((file) => file.name).join(", ") || hint}>
    <input type="file" aria-label=${label} required=${!files.length} onChange=${(event) => onChoose([...event.target.files])} ...${rest} />
  <//>`;

/** `taken` has the names that a new model can't have. */
export function ImportForm({ models, taken }) {
  const [own, setOwn] = useDraft("import", BLANK);
  const [{ share, note }, show] = useDraft("importing", {});
  const set = (key) => (value) => setOwn({ ...own, [key]: value });
  const name = own.name ?? (own.sources.length ? freeName(own.sources[0].name.replace(/\.[^.]*$/, ""), taken) : "");
  async function send() {
    await checkNewModel(name);
    const form = new FormData();
    for (const file of own.sources) form.append("trees", file); // The service tells a network from trees.
    form.append("features", own.features);
    const { classes, beside, weight, outputs, check, samples_first, new_last_layer } = own;
    const options = { classes: classes.trim() || null, beside, outputs, check, samples_first, new_last_layer };
    const given = Object.entries({ ...options, weight: beside && weight }).filter(([, value]) => value != null);
    show({ share: 0 });
    await upload(`${at`/models/${name}/import`}?${new URLSearchParams(given)}`, form, (sent) => show({ share: sent }), "POST").then(
      () => show({ note: ["good", `The model "${name}" is stored.`] }),
      (error) => show({ note: ["bad", inWords(error.message)] }),
    );
  }
  const tick = (key, text) => html`<${Tick} checked=${Boolean(own[key])} onTick=${set(key)}>${text}<//>`;
  return html`
    <details open=${own.isOpen} onToggle=${(event) => set("isOpen")(event.target.open)}>
      <summary>Import a network or trees</summary>
      <${Form} class="stack" work=${send}>
        <div class="options">
          <${Files} label="Network or trees" hint="ONNX, or a file of XGBoost or LightGBM" multiple
            accept=".onnx,.json,.ubj,.txt" files=${own.sources} onChoose=${set("sources")} />
          <${Files} label="Exported features" hint="The .npz file that it was trained on" accept=".npz"
            files=${own.features ? [own.features] : []} onChoose=${([file]) => set("features")(file)} />
          <${Field} label="Imported model's name"><${NameInput} value=${name} onEdit=${set("name")} /><//>
          <${Field} label="Order of the classes" hint="With commas, if not as exported">
            <${Input} aria-label="Order of the classes" value=${own.classes} onEdit=${set("classes")} />
          <//>
          <${Field} label="A network's scores"><${Select} options=${OUTPUTS} value=${own.outputs} onChoose=${set("outputs")} /><//>
          <${Field} label="Vote beside">
            <${Select} options=${[[null, "None"], ...models.map((model) => model.name)]} value=${own.beside} onChoose=${set("beside")} />
          <//>
          ${own.beside && html`<${Field} label="Its say in the vote"><${Input} inputmode="decimal" required value=${own.weight} onEdit=${set("weight")} /><//>`}
        </div>
        <div class="row">
          ${tick("check", "Check it on the exported rows")}
          ${tick("samples_first", "Samples come before channels")}
          ${tick("new_last_layer", "Fit a new last layer")}
        </div>
        <div><${Submit}>Import<//></div>
        ${share !== undefined && html`<${Progress} label="Importing" share=${share} step=${share < 1 ? "uploading" : "checking"} />`}
        ${note && html`<${Notice} tone=${note[0]} role="status">${note[1]}<//>`}
      <//>
    </details>`;
}
