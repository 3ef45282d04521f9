// States, faults and numbers in plain words.

/** Each state's word, tone and meaning. A tone has a sign of its own, beside its colour. */
export const STATES = {
  active: ["Active", "good", ""],
  rejected: ["Held back", "quiet", "Nothing is commanded."],
  asleep: ["Asleep", "off", "Nothing is commanded until the wearer wakes it."],
  idle: ["Idle", "quiet", "Waiting for a cue or an event."],
  warming_up: ["Warming up", "quiet", "The window is filling."],
  disarmed: ["Disarmed", "off", "Nothing is commanded until you arm the pipeline."],
  bad_signal: ["Bad signal", "bad", "An electrode is faulty, so nothing is commanded."],
  no_signal: ["No signal", "bad", "No samples arrive, so nothing is commanded."],
  no_link: ["No link", "bad", "This page gets no current message. The pipeline may still be commanding."],
  watching: ["Watching", "quiet", "The pipeline has no model."],
};

/** Why a message isn't active. */
const REASONS = {
  no_stream: "The amplifier's stream isn't there, so nothing is commanded.",
  late: "The samples arrive too late to be commands.",
  engine_down: "The engine is starting, so nothing is commanded.",
  stopped: "The pipeline has stopped.",
  rate: "The amplifier sends at another rate than it declares.",
  gain: "The signal has another size than in training.",
  turned: "The band seems turned.",
  reversed: "The band seems to be on the other way round.",
  swapped: "Two leads seem swapped.",
  lifted: "An electrode seems lifted.",
  loose: "The band seems loose.",
  awaiting_rest: "Relax for a moment. Commands begin once you are at rest.",
  no_cue: "Waiting for a cue.",
  spoiled: "The stimuli were disturbed, so this trial selects nothing.",
  between_events: "Waiting for the next event.",
  no_model: "The pipeline has no model.",
  unsure: "The model isn't sure enough, so nothing is commanded.",
  vote: "The latest predictions don't add up to a command yet.",
  dwell: "Hold the gesture a little longer.",
  gathering: "The evidence isn't enough for a selection yet.",
  unknown_movement: "This movement is none of the taught gestures.",
  artifact: "A blink, a movement or a tense muscle hides the rhythms.",
  everyday_activity: "This looks like everyday activity.",
  repeat: "That gesture has just been commanded.",
  switch: "This gesture works the switch.",
  not_in_mode: "This gesture does nothing in the present mode.",
  effort_ended: "The gesture has been let go.",
};

/** A state's meaning, or its reason's where that says more. */
export const meaningOf = (state, reason) => (state !== "no_link" && REASONS[reason]) || STATES[state][2];

/** The label of a calibration's cues that ask for no gesture. */
export const EVERYDAY = "everyday activity";

/** The key in `STATES`, from a pipeline's status and the state of its latest message. */
export function stateOf(pipeline, state) {
  if (!(state in STATES)) return "no_link";
  if (pipeline.model !== null) return state;
  return pipeline.has_signal && state !== "no_signal" ? "watching" : "no_signal";
}

/** Each fault's name and remedy. */
export const FAULTS = {
  invalid: ["No valid values", "The amplifier sends gaps. Check its cable or radio link."],
  flat: ["Flat", "Nothing varies. Check that the lead is plugged in."],
  too_small: ["Too weak", "Far below the other electrodes, or what the model learned. Check the contact and the gain."],
  clipped: ["Clipped", "It hits the amplifier's limit. Press the electrode on, or lower the gain."],
  mains: ["Mains hum", "Poor contact picks up 50 or 60 Hz. Clean the skin, and check the reference."],
  too_large: ["Too strong", "Far above what the model learned. The electrode may be loose or moving."],
};

export const titled = (word) => word[0].toUpperCase() + word.slice(1);
export const unitText = (unit) => (unit === "uV" ? "µV" : unit);
export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)} %`;
export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
export const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 }).format;

export const listed = (words, type = "conjunction") => new Intl.ListFormat("en-GB", { type }).format(words);
export const moment = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function size(bytes) {
  const step = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 3);
  return `${short(bytes / 1000 ** step)} ${["B", "kB", "MB", "GB"][step]}`;
}

export function quantile(values, share) {
  return Float64Array.from(values).sort()[Math.floor(share * (values.length - 1))];
}
