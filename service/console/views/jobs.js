// The library's jobs: starting one on a recording, following it, and its report.

import { at, call, download } from "../core/api.js";
import { usePoll, useState } from "../core/hooks.js";
import { checkNewModel, freeName } from "../core/pipelines.js";
import {
  Badge,
  Button,
  Empty,
  Field,
  Form,
  Input,
  NameInput,
  Panel,
  Pending,
  Progress,
  Select,
  Table,
  html,
} from "../core/ui.js";
import { percent, titled } from "../core/words.js";
import { REPORT, Report } from "./report.js";

const KINDS = { train: "Train", evaluate: "Evaluate", cross_validate: "Cross-validate" };
const ENDS = {
  done: ["good", "Done"],
  failed: ["bad", "Failed"],
  cancelled: ["off", "Cancelled"],
  queued: ["quiet", "Queued"],
};

function NewJob({ models, recordings }) {
  const presets = Object.keys(usePoll("/recipes", 600_000).value?.presets ?? {});
  const [own, setOwn] = useState({ kind: "train", recipe: "emg", reps: "", rate: "" });
  const set = (key) => (value) => setOwn({ ...own, [key]: value });
  const [files, names] = [recordings, models].map((all) => all.map(({ name }) => name));
  const recording = files.includes(own.recording) ? own.recording : files[0];
  const model = names.includes(own.model) ? own.model : names[0];
  const name = own.name ?? freeName(recording.replace(/\.[^.]*$/, ""), names);
  async function start() {
    const { kind, recipe } = own;
    if (kind === "train") await checkNewModel(name);
    const rest = { train: { recipe, model: name }, evaluate: { model }, cross_validate: { recipe } }[kind];
    const read = { reps: own.reps.trim() || null, rate_hz: Number(own.rate) || null };
    await call("POST", "/jobs", { kind, recordings: [recording], read, ...rest });
    set("name")(undefined);
  }
  return html`
    <${Form} class="row bottom" work=${start}>
      <${Field} label="Job"><${Select} options=${Object.entries(KINDS)} value=${own.kind} onChoose=${set("kind")} /><//>
      ${
        own.kind === "evaluate"
          ? html`<${Field} label="Model"><${Select} options=${names} value=${model} onChoose=${set("model")} /><//>`
          : html`<${Field} label="Recipe"><${Select} options=${presets} value=${own.recipe} onChoose=${set("recipe")} /><//>`
      }
      <${Field} label="Recording"><${Select} options=${files} value=${recording} onChoose=${set("recording")} /><//>
      <${Field} label="Repetitions"><${Input} size="9" placeholder="All, or 0-3" value=${own.reps} onEdit=${set("reps")} /><//>
      <${Field} label="Rate, Hz"><${Input} type="number" min="1" step="any" placeholder="The file's" value=${own.rate} onEdit=${set("rate")} /><//>
      ${own.kind === "train" && html`<${Field} label="Model's name"><${NameInput} value=${name} onEdit=${set("name")} /><//>`}
      <button disabled=${own.kind === "evaluate" && !model}>Start the job</button>
    <//>`;
}

function Job({ job, isOpen, onToggle }) {
  const { id, kind, state, request, result, files } = job;
  const subject = request.model ?? (typeof request.recipe === "string" ? request.recipe : "");
  return html`
    <tr>
      <th scope="row">${KINDS[kind] ?? titled(kind.replace("_", " "))} ${subject}</th><td>${request.recordings?.join(", ")}</td>
      <td>
        ${
          state === "running"
            ? html`<${Progress} label="Progress" share=${job.progress} step=${job.step} />`
            : html`<${Badge} tone=${ENDS[state][0]}>${ENDS[state][1]}<//>`
        }
        ${result?.balanced_accuracy >= 0 && ` ${percent(result.balanced_accuracy, 1)} right`}
        ${job.problem && html`<small>${job.problem}</small>`}
      </td>
      <td>
        <div class="row end">
          ${(state === "queued" || state === "running") && html`<${Button} work=${() => call("DELETE", at`/jobs/${id}`)}>Cancel<//>`}
          ${files.includes(REPORT) && html`<button type="button" aria-expanded=${isOpen} onClick=${onToggle}>${isOpen ? "Hide" : "Show"} the report</button>`}
          ${files.map((file) => html`<${Button} work=${() => download(at`/jobs/${id}/files/${file}`, file)}>Download ${file}<//>`)}
        </div>
      </td>
    </tr>
    ${isOpen && html`<tr><td colspan="4"><${Report} job=${job} /></td></tr>`}`;
}

export function Jobs({ models, recordings }) {
  const poll = usePoll("/jobs", 1000);
  const [open, setOpen] = useState(null);
  return html`
    <${Panel} title="Jobs">
      ${recordings.length > 0 && html`<${NewJob} models=${models} recordings=${recordings} />`}
      ${
        !poll.value
          ? html`<${Pending} poll=${poll} what="Loading the jobs" />`
          : poll.value.length
            ? html`
        <${Table} headings=${["Job", "On", "State", ""]}>
          ${poll.value.toReversed().map(
            (job) => html`
            <${Job} key=${job.id} job=${job} isOpen=${open === job.id} onToggle=${() => setOpen(open === job.id ? null : job.id)} />`,
          )}
        <//>`
            : html`<${Empty} title="No job since the service started"><p>Training and evaluation show up here, with their reports.</p><//>`
      }
    <//>`;
}
