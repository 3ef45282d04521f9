// Arming one pipeline, and stopping them all.

import { at, call } from "./api.js";
import { Shared, refresh, report } from "./hooks.js";

const PATIENCE_MS = 700;
const TIMEOUT_MS = 3000;
const RETRY_MS = 300;
const OWED_KEY = "nervelane-disarm-owed";
const NOT_STORED = 507;
let stops = 0;

/** Why the pipelines may still be armed after a stop, or null. Only the service's answer ends it. */
export const doubt = new Shared(null);

/** Its listeners hear of each press of Disarm at once, whether the service answers or not. */
export const stopping = new Shared(null);

const isStopping = () => sessionStorage.getItem(OWED_KEY) !== null;

/** Disarms every pipeline, and tries until the service has answered, even across a reload. */
export async function stopAll() {
  const own = ++stops;
  stopping.set(own);
  sessionStorage.setItem(OWED_KEY, "");
  const late = setTimeout(
    () => own === stops && doubt.set(doubt.value ?? "The service is slow to answer."),
    PATIENCE_MS,
  );
  const error = await call("POST", "/disarm", undefined, TIMEOUT_MS).then(
    () => null,
    (error) => error,
  );
  clearTimeout(late);
  if (own !== stops) return;
  if (error && error.status !== NOT_STORED) {
    doubt.set(error.status === 401 ? "The service needs its token." : error.message);
    setTimeout(() => own === stops && stopAll(), RETRY_MS);
    return;
  }
  sessionStorage.removeItem(OWED_KEY);
  doubt.set(null);
  if (error) report(error.message);
  refresh();
}

/** Makes Esc stop everything while the focus is in `view`, which is the console's window or a frame's. */
export function stopOnEscape(view) {
  let wasDown = false;
  function onKey({ key, type, repeat }) {
    if (key !== "Escape") return;
    // An open dropdown keeps the key's press to itself, and lets only its release through.
    if (type === "keydown" ? !repeat : !wasDown) stopAll();
    wasDown = type === "keydown";
  }
  view.addEventListener("keydown", onKey, true);
  view.addEventListener("keyup", onKey, true);
  view.addEventListener("blur", () => (wasDown = false));
}

export const resumeStopping = () => isStopping() && stopAll();

export const disarm = (name) => call("POST", at`/pipelines/${name}/disarm`);

/** Arms after `prepare`. The ticket is from before the user's press, so any disarm since then wins. */
export async function arm({ name, arm_ticket: ticket }, prepare = () => {}) {
  const before = isStopping() ? NaN : stops;
  await prepare();
  if (stops !== before) throw new Error(`Disarm was pressed, so "${name}" stays disarmed.`);
  await call("POST", at`/pipelines/${name}/arm?ticket=${ticket}`);
}
