// What a job found, in a few lines.

import { Notice, Notices, html } from "../core/ui.js";
import { count, percent, short } from "../core/words.js";
import { inFormWords } from "./reading.js";

export function Outcome({ job: { result, problem, warnings } }) {
  const cautions = new Set([...warnings, ...(result?.warnings ?? [])]);
  return html`
    ${result?.balanced_accuracy >= 0 && html`<p><b>${percent(result.balanced_accuracy, 1)} right</b>, where chance is ${percent(result.chance)}.</p>`}
    ${Number.isFinite(result?.r2) && html`<p><b>R² is ${result.r2.toFixed(2)}.</b></p>`}
    ${Number.isFinite(result?.beats_found) && html`<p><b>${percent(result.beats_found, 1)} of ${count(result.beats, "beat")} were found.</b></p>`}
    ${Number.isFinite(result?.false_starts_per_hour) && html`<p><b>${short(result.false_starts_per_hour)} false starts an hour</b> in everyday activity.</p>`}
    ${result?.neighbours?.map((each) => html`<p>${each.advice}</p>`)}
    ${result?.comparison && html`<p>${inFormWords(result.comparison)}</p>`}
    ${result?.notes?.map((note) => html`<p>${inFormWords(note)}</p>`)}
    ${result?.unfit && html`<${Notice} tone="bad">${result.unfit}<//>`}
    ${problem && html`<${Notice} tone="bad">${inFormWords(problem)}<//>`}
    <${Notices} texts=${[...cautions].map(inFormWords)} />`;
}
