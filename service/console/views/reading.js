// The fields that say how to read a recording: one for each of the service's reading options.

import { Field, Input, html } from "../core/ui.js";

const list = (text) => text.split(",").map((item) => item.trim());
const numeric = (text) => (Number.isFinite(Number(text)) ? Number(text) : text);

/** Each option's label, a hint, and how its text becomes a value. */
const OPTIONS = {
  reps: ["Repetitions", "From 0, such as 0-3 or 0,2"],
  rate_hz: ["Rate", "In Hz, in place of the file's", numeric],
  unit: ["Unit", "V, mV, uV, counts or 0.195uV"],
  channels: ["Channels", "Such as C3,C4 or 0-63", list],
  labels: ["Labels", "To keep, such as T0=rest,T1=left", list],
  label_column: ["Label column", "The column or array of labels"],
  event_duration_s: ["Event duration", "Seconds, or next", numeric],
  targets: ["Targets", "Columns of values to regress on", list],
  stream: ["Stream", "The signal in an XDF file"],
  variable: ["Variable", "The signal in a MATLAB or NumPy file"],
  pattern: ["Pattern", "Such as R_{rep}_C_{label}.csv"],
  decimal: ["Decimal mark", "A point or a comma"],
};

/** A request's `read` from the fields' texts. */
export function readOf(texts) {
  const given = Object.entries(texts).filter(([, text]) => text.trim());
  return Object.fromEntries(given.map(([key, text]) => [key, (OPTIONS[key][2] ?? String)(text.trim())]));
}

/** The fields' texts from a request's `read`. */
export function textsOf(read) {
  const given = Object.keys(OPTIONS).filter((key) => (read?.[key] ?? null) !== null);
  return Object.fromEntries(given.map((key) => [key, String(read[key])]));
}

/** Such as "Rate: 200", for each option that a request gives. */
export const readingOf = (read) => Object.entries(textsOf(read)).map(([key, text]) => `${OPTIONS[key][0]}: ${text}`);

/** The service's words, with each option called what its field is called. */
export const inFormWords = (text) =>
  text.replace(/\bread\.(\w+)/g, (whole, key) => (Object.hasOwn(OPTIONS, key) ? `“${OPTIONS[key][0]}”` : whole));

export const ReadFields = ({ texts, onEdit }) =>
  Object.entries(OPTIONS).map(
    ([key, [label, hint]]) => html`
    <${Field} label=${label} hint=${hint}>
      <${Input} aria-label=${label} spellcheck=${false} value=${texts[key] ?? ""} onEdit=${(text) => onEdit({ ...texts, [key]: text })} />
    <//>`,
  );
