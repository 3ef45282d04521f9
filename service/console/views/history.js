// History: how a pipeline was used, by day, with a report to print.

import { at, call, download } from "../core/api.js";
import { attempt, usePoll, useSettings, useState } from "../core/hooks.js";
import { edit } from "../core/pipelines.js";
import { Button, Delete, Empty, Figures, Panel, Pending, Select, Table, Tick, html } from "../core/ui.js";
import { listed, moment, percent, short, titled } from "../core/words.js";
import { Days } from "../plots/days.js";

const EVERY_MS = 30_000;
const SPANS = [
  [7, "The last week"],
  [30, "The last 30 days"],
  [365, "The last year"],
  [3650, "The last ten years"],
];
const DRIFT_DUE = 0.6;
const MOST_ROWS = 10;

const REASONS = {
  vote: "Still being recognised",
  dwell: "Not yet held",
  effort_ended: "Being let go",
  gain: "Another gain",
};

const reasonText = (reason) => REASONS[reason] ?? titled(reason.replaceAll("_", " "));
const sum = (values) => values.reduce((total, value) => total + value, 0);

function daysAgo(count) {
  const date = new Date();
  date.setDate(date.getDate() - count);
  return date.toLocaleDateString("sv");
}

/** A series for each name under `key`, from what `read` makes of its entry on each day. */
function seriesOf(days, key, read, rename = (name) => name) {
  const names = [...new Set(days.flatMap((day) => Object.keys(day[key])))].sort();
  return names.map((name) => [
    rename(name),
    days.map((day) => (Object.hasOwn(day[key], name) ? read(day[key][name]) : 0)),
  ]);
}

function Commands({ days }) {
  const [counts, seconds, moved] = [
    (own) => own.count,
    (own) => own.seconds,
    (own) => own.seconds * own.mean_speed,
  ].map((read) => seriesOf(days, "commands", read).map(([name, values]) => [name, sum(values)]));
  const row = ([name, count], place) => html`
    <tr>
      <th scope="row">${name}</th><td>${count}</td><td>${(seconds[place][1] / 60).toFixed(1)}</td>
      <td>${seconds[place][1] ? percent(moved[place][1] / seconds[place][1]) : "–"}</td>
    </tr>`;
  return (
    counts.length > 0 &&
    html`<${Table} headings=${["Command", "Times", "Minutes", "Mean speed"]}>${counts.map(row)}<//>`
  );
}

function Latest({ items, headings, cells }) {
  if (!items.length) return html`<p class="faint">None in this time.</p>`;
  const row = (item) =>
    html`<tr><th scope="row">${moment(item.time)}</th>${cells(item).map((cell) => html`<td>${cell}</td>`)}</tr>`;
  return html`
    <${Table} headings=${["When", ...headings]}>${items.slice(-MOST_ROWS).reverse().map(row)}<//>
    ${items.length > MOST_ROWS && html`<small>The report has all ${items.length}.</small>`}`;
}

function Plots({ days, since }) {
  const dates = days.map((each) => each.day);
  const span = {
    days: dates,
    first: since < daysAgo(366) ? dates[0] : since,
    last: [daysAgo(0), dates.at(-1)].sort()[1],
  };
  const plot = (label, series, rest) => html`<${Days} label=${label} ...${span} series=${series} ...${rest} />`;
  const panel = (title, series, rest) => html`<${Panel} title=${title}>${plot(title, series, rest)}<//>`;
  const hours = (read) => days.map((day) => read(day) / 3600);
  const time = [
    ["In use", hours((day) => Math.max(day.worn_s - day.asleep_s - day.disarmed_s, 0))],
    ["Asleep", hours((day) => day.asleep_s)],
    ["Disarmed", hours((day) => day.disarmed_s)],
  ];
  const [calibrations, practice] = ["calibrations", "practice"].map((key) => days.flatMap((day) => day[key]));
  const [worn, commands] = [days.filter((day) => day.worn_s), seriesOf(days, "commands", (own) => own.count)];
  const perDay = (total) => short(total / Math.max(worn.length, 1));
  const rejections = seriesOf(days, "rejections", (own) => own.seconds / 60, reasonText);
  const ofRun = ({ reached, targets, mean_s, efficiency }) => [
    `${reached} of ${targets}`,
    mean_s === null ? "–" : `${mean_s.toFixed(1)} s`,
    efficiency === null ? "–" : percent(efficiency),
  ];
  return html`
    <${Panel} title="Summary">
      <${Figures} items=${[
        ["Days worn", worn.length],
        ["Hours a day, when worn", perDay(sum(hours((day) => day.worn_s)))],
        ["Commands a day", perDay(sum(commands.map(([, values]) => sum(values))))],
        ["Calibrations", calibrations.length],
        ["Updates from use", sum(days.map((day) => day.updates))],
      ]} />
    <//>
    <div class="columns even">
      ${panel("Time worn", time, { unit: "h" })}
      ${panel("Commands", commands)}
      ${panel("What held commands back", rejections, { unit: "min" })}
      ${panel(
        "Faults by electrode",
        seriesOf(days, "faults_s", (seconds) => seconds / 60),
        { unit: "min" },
      )}
      <${Panel} title="Drift">
        ${plot("Drift", [["Mean score", days.map((day) => day.drift ?? 0)]], { least: 1, mark: DRIFT_DUE })}
        <small>Above the line, a recalibration is due.</small>
      <//>
      <${Panel} title="Speeds"><${Commands} days=${days} /><//>
      <${Panel} title="Calibrations"><${Latest} items=${calibrations} headings=${["Of"]} cells=${(each) => [listed(each.gestures)]} /><//>
      <${Panel} title="Practice"><${Latest} items=${practice} headings=${["Reached", "Mean time", "Path"]} cells=${ofRun} /><//>
    </div>`;
}

/** A deleted pipeline's history stays until it is deleted too, so this view has a choice of its own. */
export function History({ pipelines, pipeline }) {
  const [{ span }, change] = useSettings("history", { span: 30 });
  const [picked, setPicked] = useState({});
  const stored = usePoll("/history", EVERY_MS).value ?? [];
  const names = [...new Set([...pipelines, ...stored].map((each) => each.name))];
  const name = [picked.beside === pipeline?.name && picked.name, pipeline?.name, names[0]].find((each) =>
    names.includes(each),
  );
  const since = daysAgo(span - 1);
  const path = (file = "") => `${at`/history/${name}`}${file}?since=${since}`;
  const poll = usePoll(name ? path() : null, EVERY_MS);
  if (!name)
    return html`<${Empty} title="There is no history yet"><p><a href="#connect">Connect an amplifier</a> first.</p><//>`;
  const own = pipelines.find((each) => each.name === name);
  const tools = html`
    <${Button} work=${() => download(path("/report.html"), `${name}-use.html`)}>Report to print<//>
    <${Button} work=${() => download(path("/days.csv"), `${name}-use.csv`)}>CSV<//>
    <${Delete} what="the history of ${name}" warnings=${["All its days go, and not only those that are shown."]} work=${() => call("DELETE", at`/history/${name}`)} />`;
  const content = poll.value?.length
    ? html`<${Plots} days=${poll.value} since=${since} />`
    : html`<${Empty} title="Nothing in this time"><p>A pipeline that runs a model on a signal adds to its history.</p><//>`;
  return html`
    <${Panel} title="History of use" tools=${tools}>
      <div class="row">
        <${Select} aria-label="History of" options=${names} value=${name} onChoose=${(name) => setPicked({ name, beside: pipeline?.name })} />
        <${Select} aria-label="Time shown" options=${SPANS} value=${span} onChoose=${(span) => change({ span })} />
        ${own && html`<${Tick} checked=${own.history} onTick=${(history) => attempt(() => edit(name, { history }))}>Keep a history. It holds no signal<//>`}
      </div>
    <//>
    ${poll.value ? content : html`<${Pending} poll=${poll} what="Loading the history" />`}`;
}
