// Names that the service takes, and that replace nothing.

import { call } from "./api.js";
import { promisedModels } from "./jobs.js";

const MOST_LETTERS = 64;
const MOST_BYTES = 200;
/** A signal's file and its table of events belong together by what comes before this. */
const ENDING = /(_(eeg|emg|ieeg|events))?(\.[^.]*)?$/;

/** The first of "", "-2", "-3" and so on that `isFree`. */
function freeTag(isFree) {
  let tag = "";
  for (let number = 2; !isFree(tag); number++) tag = `-${number}`;
  return tag;
}

/** `wanted` as the name of a pipeline or a model, and not in `taken`. */
export function freeName(wanted, taken, otherwise = "model") {
  const plain = wanted.normalize("NFKD").replace(/\p{M}/gu, "");
  const stem = plain.replace(/[^A-Za-z0-9._-]+/g, "-").replace(/^[^A-Za-z0-9]+|-+$/g, "") || otherwise;
  const named = (tag) => stem.slice(0, MOST_LETTERS - tag.length) + tag;
  return named(freeTag((tag) => !taken.includes(named(tag))));
}

/** A recording's name for each of `files`: its own if that can be, and else changed alike for those that pair. */
export function recordingNames(files, taken) {
  const parts = files.map((file) => {
    const name = file.normalize("NFC").replace(/[^\p{L}\p{M}\p{Nd} ._+()-]+/gu, "-");
    const { index, 0: ending } = name.match(ENDING);
    return { stem: name.slice(0, index), ending };
  });
  const names = [];
  for (const [stem, group] of Map.groupBy(parts.keys(), (place) => parts[place].stem)) {
    function named(tag) {
      const letters = [...(stem.replace(/^[^\p{L}\p{Nd}]+/u, "") || "recording")];
      const all = () => group.map((place) => letters.join("") + tag + parts[place].ending);
      while (letters.length > 1 && all().some((name) => new Blob([name]).size > MOST_BYTES)) letters.pop();
      return all();
    }
    const chosen = named(freeTag((tag) => !named(tag).some((name) => taken.includes(name) || names.includes(name))));
    // Two files may differ only in letters that no name can have.
    group.forEach((place, turn) => {
      const isTwin = chosen.indexOf(chosen[turn]) < turn;
      names[place] = isTwin ? recordingNames([chosen[turn]], [...taken, ...chosen, ...names])[0] : chosen[turn];
    });
  }
  return names;
}

/** The names that models have or are about to have, from the answers of /models, /jobs and /status. */
export const modelNames = (models = [], jobs = [], status) => [
  ...models.map((model) => model.name),
  ...promisedModels(jobs),
  ...Object.keys(status?.damaged.models ?? {}),
];

export const fetchModelNames = async () =>
  modelNames(...(await Promise.all(["/models", "/jobs", "/status"].map((path) => call("GET", path)))));

/** A job that stores a model would replace one of the same name. */
export async function checkNewModel(name) {
  if ((await fetchModelNames()).includes(name)) {
    throw new Error(`There is a model "${name}" already, or a job is making it. Choose another name.`);
  }
}
