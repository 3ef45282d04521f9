// Boards: bridges that the service runs, for amplifiers that have no LSL program.

import { at, call } from "../core/api.js";
import { usePoll, useState } from "../core/hooks.js";
import { freeName } from "../core/names.js";
import {
  Actions,
  Badge,
  Delete,
  Field,
  Form,
  Input,
  NameInput,
  Panel,
  Select,
  Submit,
  Table,
  html,
} from "../core/ui.js";

const PRINTED = "A board that prints numbers";
const WIRED = [PRINTED, "cyton", "cyton-daisy", "ganglion"];
const BAUDS = [9600, 57600, 115200, 230400, 250000, 460800, 500000, 921600, 1000000, 2000000];

const isPort = (name) => /[/\\]|^COM\d/i.test(name);

function NewBridge({ allowed, taken }) {
  const ports = allowed.filter(isPort);
  const boards = [...(ports.length ? WIRED : []), ...allowed.filter((name) => !isPort(name)), "synthetic"];
  const [draft, setDraft] = useState({});
  const { board = boards[0], port = ports[0], baud = 115200, rate = "" } = draft;
  const name = draft.name ?? freeName(board === PRINTED ? "board" : board, taken);
  const set = (key) => (value) => setDraft({ ...draft, [key]: value });
  async function start() {
    if (taken.includes(name)) throw new Error(`There is a bridge "${name}" already. Choose another name.`);
    const settings =
      board === PRINTED
        ? { kind: "serial", port, baud, rate_hz: Number(rate) || null }
        : { kind: "brainflow", board, port: WIRED.includes(board) ? port : null };
    await call("PUT", at`/bridges/${name}`, settings);
    setDraft({});
  }
  return html`
    <${Form} class="row bottom" work=${start}>
      <${Field} label="Board"><${Select} value=${board} onChoose=${set("board")}
        options=${boards.map((each) => [each, each === "synthetic" ? "BrainFlow's simulated board" : each])} /><//>
      ${WIRED.includes(board) && html`<${Field} label="Port"><${Select} options=${ports} value=${port} onChoose=${set("port")} /><//>`}
      ${
        board === PRINTED &&
        html`
        <${Field} label="Baud"><${Select} options=${BAUDS} value=${baud} onChoose=${set("baud")} /><//>
        <${Field} label="Lines a second">
          <${Input} type="number" min="1" step="any" placeholder="Measured" value=${rate} onEdit=${set("rate")} />
        <//>`
      }
      <${Field} label="Name of its stream"><${NameInput} value=${name} onEdit=${set("name")} /><//>
      <${Submit}>Start bridge<//>
    <//>
    ${!allowed.length && html`<p><small>For a real board, start the service with <code>--allow-port</code> and its port.</small></p>`}`;
}

export function Boards() {
  const bridges = usePoll("/bridges", 1000).value ?? [];
  const allowed = usePoll("/status", 10000).value?.allowed_ports;
  return html`
    <${Panel} title="Boards">
      ${
        bridges.length > 0 &&
        html`
        <${Table} headings=${["Stream", "State", "Board", "Lost samples", ""]}>
          ${bridges.map(
            ({ name, state, problem, settings, lost_samples }) => html`
            <tr key=${name}>
              <th scope="row">${name}</th>
              <td>${state === "streaming" ? html`<${Badge} tone="good">Streaming<//>` : (problem ?? "Connecting")}</td>
              <td>${[settings.board, settings.port].filter(Boolean).join(" on ")}</td><td>${lost_samples}</td>
              <${Actions}><${Delete} what="bridge ${name}" warnings=${["Its stream will end."]}
                work=${() => call("DELETE", at`/bridges/${name}`)} /><//>
            </tr>`,
          )}
        <//>`
      }
      ${allowed && html`<${NewBridge} allowed=${allowed} taken=${bridges.map((each) => each.name)} />`}
    <//>`;
}
