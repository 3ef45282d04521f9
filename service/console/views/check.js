// Check: the raw traces, their spectra, and each electrode's quality.

import { at } from "../core/api.js";
import { useMemo, useSocket, useState, useTicker } from "../core/hooks.js";
import { link, useModel } from "../core/pipelines.js";
import { Badge, Notice, Notices, Panel, Select, Sign, html } from "../core/ui.js";
import { FAULTS, count, short, unitText } from "../core/words.js";
import { Lines } from "../plots/lines.js";
import { Envelope, Traces } from "../plots/traces.js";
import { NoTraces, useTraceTools } from "./trace-tools.js";

const FAULT_STAYS_MS = 1500;
const SPECTRUM_MEMORY_MS = 2000;
const MOST_NEW_SHARE = 0.3;

/** Each channel's power, averaged over its latest spectra. */
class Spectra {
  #power = new Map();
  #heardAt = new Map();
  #hz = [];

  add({ channels, hz_per_bin: step, power_db: rows }) {
    if (this.#hz.length !== rows[0].length || this.#hz[1] !== step) {
      this.#hz = rows[0].map((_, bin) => bin * step);
      this.#power.clear();
    }
    channels.forEach((name, row) => {
      const old = this.#power.get(name),
        now = performance.now();
      const share = Math.min((now - this.#heardAt.get(name)) / SPECTRUM_MEMORY_MS, MOST_NEW_SHARE);
      this.#heardAt.set(name, now);
      const fresh = Float64Array.from(rows[row], (db) => (db === null ? 0 : 10 ** (db / 10)));
      this.#power.set(name, old ? fresh.map((value, bin) => old[bin] + share * (value - old[bin])) : fresh);
    });
  }

  /** Frequencies, then the dB of all channels' geometric mean, and of one channel. */
  columns(channels, chosen) {
    const rows = channels.map((name) => this.#power.get(name)).filter((row) => row?.[1] > 0);
    const decibels = (own) => (_, bin) => {
      let sum = 0;
      for (const row of own) sum += Math.log10(row[bin]);
      return bin && Number.isFinite(sum / own.length) ? (10 * sum) / own.length : null;
    };
    const one = this.#power.get(chosen);
    return [this.#hz, this.#hz.map(decibels(rows)), this.#hz.map(decibels(one ? [one] : []))];
  }
}

function Tile({ name, fault, swing, unit, isUnused, isChosen, onChoose }) {
  const tone = !fault ? "good" : fault.matters ? "bad" : "warn";
  const word = fault ? (FAULTS[fault.problem]?.[0] ?? fault.problem) : "Good";
  return html`
    <button type="button" class="tile ${tone}" aria-pressed=${isChosen} onClick=${onChoose}>
      <b>${name}</b><span><${Sign} tone=${tone} />${word}</span>
      ${swing >= 0 && html`<small>${short(swing)} ${unit}</small>`}
      ${isUnused && html`<small>Not used</small>`}
    </button>`;
}

function Remedies({ faults }) {
  return Object.entries(FAULTS).map(([problem, [word, remedy]]) => {
    const own = faults.filter((fault) => fault.problem === problem);
    if (!own.length) return null;
    const first = own.slice(0, 8).map((fault) => fault.channel);
    const names = first.join(", ") + (own.length > 8 ? ` and ${own.length - 8} more` : "");
    const matters = own.some((fault) => fault.matters);
    const harmless = problem === "mains" ? "It doesn't reach the model." : "The model does without it.";
    return html`<${Notice} tone=${matters ? "bad" : "warn"}><b>${word}: ${names}.</b> ${remedy} ${!matters && harmless}<//>`;
  });
}

export function Check({ pipeline }) {
  const [envelope, spectra, seen] = useMemo(() => [new Envelope(), new Spectra(), new Map()], []);
  const model = useModel(pipeline);
  const [picked, setPicked] = useState(null);
  useSocket(at`/pipelines/${pipeline.name}/signal`, (frame) => {
    envelope.add(frame);
    for (const fault of frame.faults) seen.set(fault.channel, { ...fault, until: performance.now() + FAULT_STAYS_MS });
  });
  useSocket(at`/pipelines/${pipeline.name}/spectrum`, (frame) => spectra.add(frame));
  useTicker(100, () => envelope.channels);
  const { rows, range, tools, isFlowing } = useTraceTools(envelope);

  const { channels } = envelope,
    unit = unitText(envelope.unit);
  if (!isFlowing) return html`<${NoTraces} pipeline=${pipeline} />`;
  const faults = new Map(
    [...seen].filter(([name, fault]) => fault.until > performance.now() && channels.includes(name)),
  );
  const chosen = channels.includes(picked) ? picked : channels[0];
  const series = [
    { name: "All channels", ink: "faint", width: 1.5, dash: [5, 3] },
    { name: chosen, ink: "accent", width: 1.5 },
  ];
  const isDense = channels.length > 32;
  const tiles = [...channels.entries()];
  if (isDense) tiles.sort(([, one], [, other]) => faults.has(other) - faults.has(one)); // Most are out of sight.
  const tile = ([row, name]) => html`
    <${Tile} key=${name} name=${name} fault=${faults.get(name)} swing=${isDense ? NaN : envelope.swing(row, 1)} unit=${unit}
      isUnused=${model?.unused_channels.includes(name)} isChosen=${name === chosen} onChoose=${() => setPicked(name)} />`;
  return html`
    <${Panel} title="Raw signal" class="wide" tools=${tools}>
      <${Traces} envelope=${envelope} rows=${rows} range=${range} faulty=${faults} label="The raw signal" />
    <//>
    <div class="stack">
      <${Panel} title="Electrodes" tools=${html`
        <${Badge} tone=${faults.size ? "bad" : "good"}>${channels.length - faults.size} of ${count(channels.length, "channel")} good<//>`}>
        <div class="tiles ${isDense ? "dense" : ""}">${tiles.map(tile)}</div>
        <${Remedies} faults=${[...faults.values()]} />
        <${Notices} texts=${[...(model?.warnings ?? []), ...pipeline.warnings]} />
      <//>
      <${Panel} title="Spectrum" tools=${html`<${Select} aria-label="Channel" options=${channels} value=${chosen} onChoose=${setPicked} />`}>
        <${Lines} read=${() => spectra.columns(channels, chosen)} series=${series} xLabel="Hz" yLabel="dB of ${unit}²/Hz" height=${210} everyMs=${500} />
      <//>
      <div class="row end"><a class="button primary" href=${link("calibrate", pipeline.name)}>Calibrate</a></div>
    </div>`;
}
