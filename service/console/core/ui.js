// The parts that views are made of. Whatever a template is given becomes text, and never markup.

import { createContext, h } from "preact";
import htm from "../vendor/htm.js";
import { SETTLE_MS, useAction, useContext, useEffect, useLayoutEffect, useRef, useState } from "./hooks.js";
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

export const Notices = ({ texts, tone }) => texts.map((text) => html`<${Notice} tone=${tone}>${text}<//>`);

/** Text of any length, as large as lets it be seen whole. */
export const Fitted = ({ text, ...rest }) =>
  html`<div style=${{ "--letters": text?.length ?? 0 }} ...${rest}>${text}</div>`;

export const Panel = ({ title, tools, children, class: extra = "" }) => html`
  <section class="panel ${extra}" aria-label=${title} tabindex="-1">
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
export function Button({ work, isHeld, children, ...rest }) {
  const [run, isBusy] = useAction();
  return html`<button type="button" aria-disabled=${isBusy || isHeld} onClick=${() => isHeld || run(work)} ...${rest}>${children}</button>`;
}

const IsSending = createContext(false);

/** `work` gets the button that was pressed, which is a `Submit`. */
export function Form({ work, children, ...rest }) {
  const [run, isBusy] = useAction();
  function submit(event) {
    event.preventDefault();
    run(() => work(event.submitter));
  }
  return html`<form onSubmit=${submit} ...${rest}><${IsSending.Provider} value=${isBusy}>${children}<//></form>`;
}

export const Submit = ({ children, ...rest }) =>
  html`<button aria-disabled=${useContext(IsSending)} ...${rest}>${children}</button>`;

function Question({ warnings, yes, work, onOver }) {
  const [isNew, setNew] = useState(true);
  const keep = useRef();
  useLayoutEffect(() => keep.current.focus({ preventScroll: true }), []);
  useEffect(() => {
    const timer = setTimeout(() => setNew(false), SETTLE_MS);
    return () => clearTimeout(timer);
  }, []);
  return html`
    <div class="question" role="group" aria-label="Are you sure?">
      <div class="row end">
        ${work && html`<${Button} class="danger" isHeld=${isNew} work=${() => work().then(onOver)}>${yes}<//>`}
        <button type="button" ref=${keep} aria-disabled=${isNew} onClick=${() => isNew || onOver()}>Keep</button>
      </div>
      <div role="status"><${Notices} texts=${warnings} /></div>
    </div>`;
}

/**
 * Asks in place, since a dialog would put the Disarm button out of reach. The answers take no press at first, so a
 * double tap can't give one. Without `work`, the `warnings` say why it can't be done.
 */
export function Confirm({ label, warnings = [], yes, work, children }) {
  const [isAsking, setAsking] = useState(null);
  const opener = useRef();
  useLayoutEffect(() => void (isAsking === false && opener.current.focus({ preventScroll: true })), [isAsking]);
  return isAsking
    ? html`<${Question} warnings=${warnings} yes=${yes} work=${work} onOver=${() => setAsking(false)} />`
    : html`<button type="button" ref=${opener} aria-label=${label} onClick=${() => setAsking(true)}>${children}</button>`;
}

export const Delete = ({ what, ...rest }) =>
  html`<${Confirm} label="Delete ${what}" yes="Delete for good" ...${rest}>Delete<//>`;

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

/** On a narrow screen each row is a card, in which a cell stands under its heading. An empty one is for buttons. */
export function Table({ headings, children }) {
  const labels = headings.map((text, place) => [`--heading-${place + 1}`, text ? JSON.stringify(text) : "none"]);
  return html`
    <table class="listing" style=${Object.fromEntries(labels)}>
      <thead><tr>${headings.map((text) => html`<th scope="col">${text || html`<span class="unseen">Actions</span>`}</th>`)}</tr></thead>
      <tbody>${children}</tbody>
    </table>`;
}

/** A row's last cell. */
export const Actions = ({ children }) => html`<td class="actions"><div class="row end">${children}</div></td>`;
