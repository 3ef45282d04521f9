// Connect: the visible streams, the pipelines, and the chosen pipeline's channels.

import { at, call } from "../core/api.js";
import { usePoll, useState } from "../core/hooks.js";
import { edit, freeName, link } from "../core/pipelines.js";
import {
  Badge,
  Button,
  Delete,
  Empty,
  Field,
  Form,
  NameInput,
  Notice,
  Panel,
  Pending,
  Select,
  StateBadge,
  Table,
  Tick,
  html,
} from "../core/ui.js";
import { count, stateOf } from "../core/words.js";

const UNITS = [[null, "As the stream says"], "V", "mV", ["uV", "µV"], "nV", "counts"];

function Stream({ stream, streams, pipelines }) {
  const [typed, setTyped] = useState(null);
  const name =
    typed ??
    freeName(
      stream.name,
      pipelines.map((each) => each.name),
    );
  async function connect() {
    if (pipelines.some((each) => each.name === name))
      throw new Error(`There is a pipeline "${name}" already. Choose another name.`);
    // A source id may change when the amplifier's program restarts, so it is only for telling twins apart.
    const hasTwin = streams.some((other) => other !== stream && other.name === stream.name);
    const source = { name: stream.name, source_id: (hasTwin && stream.source_id) || null };
    await call("PUT", at`/pipelines/${name}`, { source });
    setTyped(null);
    location.hash = link("connect", name);
  }
  const isSignal = stream.rate > 0 && stream.format !== "string";
  const isRead = pipelines.some((each) => each.source.name === stream.name);
  return html`
    <tr>
      <th scope="row">${stream.name}</th><td>${stream.type}</td><td>${stream.channels}</td>
      <td>${isSignal ? `${stream.rate}\u00a0Hz` : "Events"}</td><td>${stream.host}</td>
      <td>
        ${
          isSignal &&
          html`
          <${Form} class="row end new" work=${connect}>
            <${NameInput} aria-label="Name of the new pipeline" value=${name} onEdit=${setTyped} />
            <button class=${isRead ? "" : "primary"}>Connect</button>
          <//>`
        }
      </td>
    </tr>`;
}

function Streams({ pipelines }) {
  const poll = usePoll("/streams", 1000);
  const streams = poll.value;
  return html`
    <${Panel} title="Streams">
      ${
        !streams
          ? html`<${Pending} poll=${poll} what="Looking for LSL streams" />`
          : streams.length
            ? html`
        <${Table} headings=${["Name", "Type", "Channels", "Rate", "Machine", html`<div class="row end">New pipeline</div>`]}>
          ${streams.map((stream) => html`<${Stream} key=${stream.uid} stream=${stream} streams=${streams} pipelines=${pipelines} />`)}
        <//>`
            : html`
        <${Empty} title="No stream is visible yet">
          <p>Start your amplifier's LSL program. If it runs on another machine, start the service with <code>--lsl-scope lan</code>.</p>
          <p>To try the console without one, run <code>nervelane simulate</code>.</p>
        <//>`
      }
    <//>`;
}

function Pipelines({ pipelines, pipeline }) {
  async function remove(name) {
    if (name === pipeline?.name)
      location.hash = link("connect", pipelines.find((each) => each.name !== name)?.name ?? "-");
    await call("DELETE", at`/pipelines/${name}`);
  }
  return html`
    <${Panel} title="Pipelines">
      ${
        pipelines.length
          ? html`
        <${Table} headings=${["Name", "State", "Stream", "Model", "Subscribers", ""]}>
          ${pipelines.map(
            (each) => html`
            <tr key=${each.name} aria-current=${each === pipeline}>
              <th scope="row"><a href=${link("connect", each.name)}>${each.name}</a></th>
              <td><${StateBadge} state=${stateOf(each, each.state)} /></td>
              <td>${each.source.name ?? each.source.type ?? each.source.source_id}</td>
              <td>${each.model ?? "None"}</td><td>${each.subscribers}</td>
              <td><div class="row end"><${Delete} what="pipeline ${each.name}" work=${() => remove(each.name)} /></div></td>
            </tr>`,
          )}
        <//>`
          : html`<${Empty} title="No pipeline yet"><p>A pipeline reads one stream. Connect one above.</p><//>`
      }
    <//>`;
}

function Channels({ pipeline: { name, stream, source, model, problem, warnings } }) {
  const [draft, setDraft] = useState({});
  if (!stream) {
    return html`
      <${Notice} tone="bad">${problem}<//>
      <div class="row">
        ${(source.channels || source.unit) && html`<${Button} work=${() => edit(name, { source: { channels: null, unit: null } })}>Take the stream's own channels and unit<//>`}
        ${model && html`<${Button} work=${() => edit(name, { model: null, markers: null, refit: null })}>Watch without the model<//>`}
      </div>`;
  }
  const { chosen = stream.signal_labels, unit = source.unit } = draft;
  const choose = (labels) => setDraft({ ...draft, chosen: labels });
  async function apply() {
    await edit(name, { source: { unit, ...(draft.chosen && { channels: chosen }) } });
    setDraft({});
  }
  return html`
    ${warnings.map((warning) => html`<${Notice}>${warning}<//>`)}
    <${Form} class="stack" work=${apply}>
      <div class="row">
        <${Badge} tone=${chosen.length ? "good" : "bad"}>${chosen.length} of ${count(stream.labels.length, "channel")}<//>
        <button type="button" onClick=${() => choose(stream.labels)}>All</button>
        <button type="button" onClick=${() => choose([])}>None</button>
      </div>
      <div class="choices" role="group" aria-label="Channels">
        ${stream.labels.map(
          (label) => html`
          <${Tick} checked=${chosen.includes(label)}
            onTick=${(on) => choose(stream.labels.filter((each) => (each === label ? on : chosen.includes(each))))}>${label}<//>`,
        )}
      </div>
      <div class="row bottom">
        <${Field} label="Unit"><${Select} options=${UNITS} value=${unit} onChoose=${(unit) => setDraft({ ...draft, unit })} /><//>
        <button disabled=${!Object.keys(draft).length || !chosen.length}>Apply</button>
        <a class="button primary push" href=${link("check", name)}>Check the signal</a>
      </div>
    <//>`;
}

export function Connect({ pipelines, pipeline }) {
  return html`
    <${Streams} pipelines=${pipelines} />
    <${Pipelines} pipelines=${pipelines} pipeline=${pipeline} />
    ${pipeline && html`<${Panel} title="Channels of ${pipeline.name}"><${Channels} key=${pipeline.name} pipeline=${pipeline} /><//>`}`;
}
