// What several views do to a pipeline.

import { at, call } from "./api.js";

const DISARM_TIMEOUT_MS = 3000;
let disarms = 0;

export const edit = (name, patch) => call("PATCH", at`/pipelines/${name}`, patch);
export const arm = (name) => call("POST", at`/pipelines/${name}/arm`);
export const prompt = (name, label, seconds) => call("POST", at`/pipelines/${name}/cue`, { label, seconds });
export const link = (view, name) => `#${view}${name ? `/${name}` : ""}`;

export async function disarm(name) {
  disarms++;
  try {
    await call("POST", at`/pipelines/${name}/disarm`, undefined, DISARM_TIMEOUT_MS);
  } catch (error) {
    throw error.status ? error : new Error(`"${name}" may still be armed! ${error.message}`);
  }
}

/** Swaps the model in and arms, unless the user disarms while the model warms up. */
export async function goLive(name, model) {
  const before = disarms;
  await edit(name, { model });
  if (disarms !== before) throw new Error(`"${model}" is swapped in, and the pipeline stays disarmed.`);
  await arm(name);
}

/** `wanted` as a name that the service takes, and that isn't in `taken`. */
export function freeName(wanted, taken) {
  const stem =
    wanted
      .replace(/[^A-Za-z0-9._-]+/g, "-")
      .replace(/^[^A-Za-z0-9]+|-+$/g, "")
      .slice(0, 48) || "unnamed";
  let name = stem;
  for (let number = 2; taken.includes(name); number++) name = `${stem}-${number}`;
  return name;
}

/** A job that stores a model would replace one of the same name. */
export async function checkNewModel(name) {
  if ((await call("GET", "/models")).some((model) => model.name === name)) {
    throw new Error(`There is a model "${name}" already. Choose another name.`);
  }
}
