// What several views do to a pipeline.

import { at, call } from "./api.js";
import { usePoll } from "./hooks.js";

export const edit = (name, patch) => call("PATCH", at`/pipelines/${name}`, patch);
export const prompt = (name, label, seconds) => call("POST", at`/pipelines/${name}/cue`, { label, seconds });
export const link = (view, name) => `#${view}${name ? `/${name}` : ""}`;
export const canCommand = (pipeline) => pipeline.armed && pipeline.model !== null;

/** The description of the model that a pipeline has, once it is known. */
export const useModel = ({ model }) => usePoll(model && at`/models/${model}`, 5000).value;

/** A search takes a second, and no action changes what it finds, so none waits for it. */
export const useStreams = (everyMs, isWanted = true) =>
  usePoll(isWanted ? "/streams" : null, everyMs, { followsActions: false });

/** The names of the visible marker streams, without the service's own cues. */
export function useMarkerStreams(isWanted) {
  const streams = useStreams(3000, isWanted).value ?? [];
  return streams
    .filter((each) => (each.rate === 0 || each.format === "string") && each.type !== "Cues")
    .map((each) => each.name);
}
