// The parts that views are made of. Whatever a template is given becomes text, and never markup.

import { h } from "preact";
import htm from "../vendor/htm.js";
import { useAction, useEffect, useRef, useState } from "./hooks.js";
import { STATES, percent } from "./words.js";

export const html = htm.bind(h);

const SIGNS = {
  good: "M3 8.5l3.2 3.2L13 4.5",
  bad: "M4 4l8 8M12 4l-8 8",
  warn: "M8 2.5v7M8 13v.1",
  off: "M4 4h8v8H4z",
  quiet: "M3 8h.1M8 8h.1M13 8h.1",
};

export const Sign = ({ tone }) =>
  html`<svg class="sign" viewBox="0 0 16 16" aria-hidden="true"><path d=${SIGNS[tone]} /></svg>`;

export const Badge = ({ tone, children }) =>
  html`<span class="badge ${tone}"><${Sign} tone=${tone} />${children}</span>`;

export const StateBadge = ({ state }) => html`<${Badge} tone=${STATES[state][1]}>${STATES[state][0]}<//>`;

export const Notice = ({ tone = "warn", children, ...rest }) =>
  html`<div class="notice ${tone}" ...${rest}><${Sign} tone=${tone} /><div>${children}</div></div>`;

export const Panel = ({ title, tools, children, class: extra = "" }) => html`
  <section class="panel ${extra}" aria-label=${title}>
    <header><h2>${title}</h2>${tools && html`<div class="row">${tools}</div>`}</header>
    ${children}
  </section>`;

export const Empty = ({ title, children }) => html`<div class="empty"><h3>${title}</h3>${children}</div>`;

/** What stands in for a poll's value until it has one. */
export const Pending = ({ poll, what }) =>
  poll.error
    ? html`<${Notice} tone="bad">${poll.error.message}<//>`
    : html`<p class="loading" role="status">${what}…</p>`;

export const Field = ({ label, hint, children }) =>
  html`<label class="field"><span>${label}</span>${children}${hint && html`<small>${hint}</small>`}</label>`;

/** `options` holds values, or [value, text] pairs. */
export function Select({ options, value, onChoose, ...rest }) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  const chosen = pairs.findIndex(([own]) => own === value);
  return html`
    <select value=${chosen} onChange=${(event) => onChoose(pairs[event.target.value][0])} ...${rest}>
      ${pairs.map(([, text], index) => html`<option value=${index}>${text}</option>`)}
    </select>`;
}

export const Input = ({ onEdit, ...rest }) =>
  html`<input type="text" autocomplete="off" onInput=${(event) => onEdit(event.target.value)} ...${rest} />`;

export const NameInput = (props) => html`
  <${Input} required pattern="[A-Za-z0-9][A-Za-z0-9._\\-]{0,63}" spellcheck=${false}
    title="Up to 64 letters, digits, dots, dashes and underscores" ...${props} />`;

export const Tick = ({ checked, onTick, children, ...rest }) => html`
  <label class="tick">
    <input type="checkbox" checked=${checked} onChange=${(event) => onTick(event.target.checked)} ...${rest} />
    <span>${children}</span>
  </label>`;

/** A button whose `work` may fail or take a while. It keeps the focus meanwhile. */
export function Button({ work, children, ...rest }) {
  const [run, isBusy] = useAction();
  return html`<button type="button" aria-busy=${isBusy} onClick=${() => isBusy || run(work)} ...${rest}>${children}</button>`;
}

export function Form({ work, children, ...rest }) {
  const [run, isBusy] = useAction();
  function submit(event) {
    event.preventDefault();
    if (!isBusy) run(work);
  }
  return html`<form onSubmit=${submit} aria-busy=${isBusy} ...${rest}>${children}</form>`;
}

/** Asks in place. A dialog would put the Disarm button out of reach. */
export function Delete({ what, work }) {
  const [isAsking, setAsking] = useState(false);
  const keep = useRef();
  useEffect(() => keep.current?.focus(), [isAsking]);
  if (!isAsking)
    return html`<button type="button" aria-label="Delete ${what}" onClick=${() => setAsking(true)}>Delete</button>`;
  return html`
    <${Button} class="danger" work=${() => work().finally(() => setAsking(false))}>Delete for good<//>
    <button type="button" ref=${keep} onClick=${() => setAsking(false)}>Keep</button>`;
}

/** A bar from `from` to `to`, as shares of its length, with a `mark`. */
export const Bar = ({ from = 0, to, mark, strong }) => html`
  <span class="bar ${strong ? "strong" : ""}">
    <i style=${{ left: `${100 * Math.min(from, to)}%`, width: `${100 * Math.abs(to - from)}%` }} />
    ${mark !== undefined && html`<b style=${{ left: `${100 * mark}%` }} />`}
  </span>`;

export const Progress = ({ label, share, step }) => html`
  <div class="progress" role="progressbar" aria-label=${label} aria-valuenow=${Math.round(100 * share)}>
    <${Bar} to=${share} strong /><small>${percent(share)} ${step}</small>
  </div>`;

/** `items` holds [name, value] pairs. */
export const Figures = ({ items }) =>
  html`<dl class="figures">${items.map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;

export const Table = ({ headings, children }) => html`
  <div class="scroll">
    <table><thead><tr>${headings.map((text) => html`<th scope="col">${text || html`<span class="unseen">Actions</span>`}</th>`)}</tr></thead><tbody>${children}</tbody></table>
  </div>`;
