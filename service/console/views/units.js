// Units: the motor units' firings, the activity under each grid, and how the units are followed.

import { at, call } from "../core/api.js";
import { attempt, useMemo, usePoll, useSocket, useTicker } from "../core/hooks.js";
import { edit, link } from "../core/pipelines.js";
import { Badge, Button, Empty, Notice, Panel, Pending, Table, Tick, html } from "../core/ui.js";
import { count } from "../core/words.js";
import { Raster } from "../plots/raster.js";

const STATES = { followed: ["good", "Followed"], silent: ["quiet", "Silent"], lost: ["bad", "Lost"] };
const SMOOTHING = 0.3;
const FADING = 0.998;

/** Each channel's recent swing, and the largest that any has had lately. */
class Swings {
  byName = new Map();
  byPlace = [];
  top = 0;

  add({ channels, low, high }) {
    this.byPlace = channels.map((name, row) => {
      const swing = Math.max(...high[row]) - Math.min(...low[row]);
      const before = this.byName.get(name) ?? swing;
      this.byName.set(name, before + SMOOTHING * (swing - before));
      return this.byName.get(name);
    });
    this.top = Math.max(this.top * FADING, ...this.byPlace);
  }
}

function Grids({ pipeline, listing }) {
  const swings = useMemo(() => new Swings(), []);
  useSocket(at`/pipelines/${pipeline.name}/signal`, (frame) => swings.add(frame));
  useTicker(100, () => swings.byPlace);
  let first = 0;
  const grids = listing.grids.map((size) => Array.from({ length: size }, () => first++));
  function cell(number) {
    const [name, [row, column]] = [listing.channels[number], listing.places[number]];
    const swing = pipeline.has_signal ? (swings.byName.get(name) ?? swings.byPlace[number] ?? 0) : 0;
    const style = { gridArea: `${row + 1} / ${column + 1}`, opacity: 0.08 + (0.92 * swing) / (swings.top || 1) };
    return html`<i title=${name} style=${style} />`;
  }
  return html`
    <${Panel} title="Activity">
      <div class="grids">
        ${grids.map((own, place) => html`<div role="img" aria-label="The activity under grid ${place + 1}">${own.map(cell)}</div>`)}
      </div>
      <small>A square is an electrode, and a stronger colour is a larger signal. Their places are inferred from the signal.</small>
    <//>`;
}

function Listing({ pipeline, feed, listing, path }) {
  useTicker(250);
  const { units, refit } = listing;
  const rates = feed.current?.state === "active" ? feed.current.controls : {};
  return html`
    <${Panel} title="Motor units" tools=${html`
      <${Tick} checked=${pipeline.refit !== null} onTick=${(on) => attempt(() => edit(pipeline.name, { refit: on ? {} : null }))}>Track while running<//>
      <${Button} disabled=${!pipeline.refit} work=${() => call("POST", `${path}/refit`)}>Refit now<//>`}>
      <p class="faint">
        ${count(units.length, "unit")}, from ${listing.origin === "refit" ? "a refit" : "training"}.
        ${" "}${refit.running ? "A refit is running." : refit.outcome && `Last refit: ${refit.outcome}, ${Math.round(refit.age_s)} s ago.`}
      </p>
      ${refit.problem && html`<${Notice}>${refit.problem}<//>`}
      <${Table} headings=${["Unit", "State", "Silhouette", "Rate sent"]}>
        ${units.map(
          ({ name, state, silhouette }) => html`
            <tr>
              <th scope="row">${name}</th><td><${Badge} tone=${STATES[state][0]}>${STATES[state][1]}<//></td>
              <td>${silhouette.toFixed(2)}</td><td>${name in rates ? `${rates[name].toFixed(1)} Hz` : "–"}</td>
            </tr>`,
        )}
      <//>
    <//>`;
}

export function Units({ pipeline, feed }) {
  const path = at`/pipelines/${pipeline.name}/units`;
  const poll = usePoll(pipeline.motor_units ? path : null, 2000);
  if (!pipeline.motor_units) {
    return html`
      <${Empty} title="This pipeline finds no motor units">
        <p>Train the recipe <code>motor-units</code> on high-density EMG in the <a href=${link("library", pipeline.name)}>library</a>, and run that model.</p>
      <//>`;
  }
  if (!poll.value) return html`<${Pending} poll=${poll} what="Loading the motor units" />`;
  return html`
    <${Panel} title="Firings"><${Raster} units=${poll.value.units} feed=${feed} rate=${poll.value.rate} /><//>
    <div class="columns even">
      <${Grids} pipeline=${pipeline} listing=${poll.value} />
      <${Listing} pipeline=${pipeline} feed=${feed} listing=${poll.value} path=${path} />
    </div>`;
}
