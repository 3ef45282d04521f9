// Connect: the visible streams, the pipelines, and the chosen pipeline's channels.

import { at, call } from "../core/api.js";
import { useState } from "../core/hooks.js";
import { freeName } from "../core/names.js";
import { canCommand, link, useStreams } from "../core/pipelines.js";
import {
  Actions,
  Delete,
  Empty,
  Form,
  Input,
  NameInput,
  Panel,
  Pending,
  StateBadge,
  Submit,
  Table,
  html,
} from "../core/ui.js";
import { stateOf } from "../core/words.js";
import { Boards } from "./boards.js";
import { Channels } from "./channels.js";

function Stream({ stream, streams, pipelines }) {
  const [typed, setTyped] = useState(null);
  const [rate, setRate] = useState("");
  const name =
    typed ??
    freeName(
      stream.name,
      pipelines.map((each) => each.name),
      "pipeline",
    );
  async function connect() {
    if (pipelines.some((each) => each.name === name))
      throw new Error(`There is a pipeline "${name}" already. Choose another name.`);
    // A source id may change when the amplifier's program restarts, so it is only for telling twins apart.
    const hasTwin = streams.some((other) => other !== stream && other.name === stream.name);
    const source = {
      name: stream.name,
      source_id: (hasTwin && stream.source_id) || null,
      rate_hz: Number(rate) || null,
    };
    await call("PUT", at`/pipelines/${name}`, { source });
    setTyped(null);
    location.hash = link("connect", name);
  }
  const isSignal = stream.rate > 0 && stream.format !== "string";
  const needsRate = !stream.rate && stream.format !== "string" && !/marker|event|trigger|stim/i.test(stream.type);
  const isRead = pipelines.some((each) => each.source.name === stream.name);
  return html`
    <tr>
      <th scope="row">${stream.name}</th><td>${stream.type}</td><td>${stream.channels}</td>
      <td>${isSignal ? `${stream.rate}\u00a0Hz` : needsRate ? "Not declared" : "Events"}</td><td>${stream.host}</td>
      <td class="actions">
        ${
          (isSignal || needsRate) &&
          html`
          <${Form} class="row end new" work=${connect}>
            ${needsRate && html`<${Input} type="number" required min="1" step="any" aria-label="Rate in Hz" placeholder="Rate, Hz" value=${rate} onEdit=${setRate} />`}
            <${NameInput} aria-label="Name of the new pipeline" value=${name} onEdit=${setTyped} />
            <${Submit} class=${isRead ? "" : "primary"}>Connect<//>
          <//>`
        }
      </td>
    </tr>`;
}

function Streams({ pipelines }) {
  const poll = useStreams(1000);
  const streams = poll.value;
  return html`
    <${Panel} title="Streams">
      ${
        !streams
          ? html`<${Pending} poll=${poll} what="Looking for LSL streams" />`
          : streams.length
            ? html`
        <${Table} headings=${["Name", "Type", "Channels", "Rate", "Machine", ""]}>
          ${streams.map((stream) => html`<${Stream} key=${stream.uid} stream=${stream} streams=${streams} pipelines=${pipelines} />`)}
        <//>`
            : html`
        <${Empty} title="No stream is visible yet">
          <p>Start your amplifier's LSL program, or a bridge under Boards. If it runs on another machine, start the service with <code>--lsl-scope lan</code>.</p>
          <p>To try the console without one, run <code>nervelane simulate</code>.</p>
        <//>`
      }
    <//>`;
}

/** What deleting a pipeline would break off. */
const stakesOf = (pipeline) =>
  [
    canCommand(pipeline) && "It is armed, and its controller will get no more commands.",
    pipeline.recording && `Its recording "${pipeline.recording}" will end.`,
  ].filter(Boolean);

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
              <${Actions}><${Delete} what="pipeline ${each.name}" warnings=${stakesOf(each)} work=${() => remove(each.name)} /><//>
            </tr>`,
          )}
        <//>`
          : html`<${Empty} title="No pipeline yet"><p>A pipeline reads one stream. Connect one above.</p><//>`
      }
    <//>`;
}

export function Connect({ pipelines, pipeline }) {
  return html`
    <${Streams} pipelines=${pipelines} />
    <${Pipelines} pipelines=${pipelines} pipeline=${pipeline} />
    ${pipeline && html`<${Panel} title="Channels of ${pipeline.name}"><${Channels} key=${pipeline.name} pipeline=${pipeline} /><//>`}
    <${Boards} />`;
}
