/** The service's states, and the client's own two. A later service may add others, which are not active. */
export type State =
  | "active"
  | "rejected"
  | "idle"
  | "asleep"
  | "warming_up"
  | "bad_signal"
  | "no_signal"
  | "disarmed"
  | "no_link"
  | "late"
  | (string & {});

/** What an event is about. */
export interface DecisionEvent {
  /** For a model of epochs. */
  marker?: string;
  /** For a model of brief gestures. */
  gesture?: string;
  /** For a model that makes selections. */
  selection?: string;
  sample: number;
}

/** A message as the service sent it. Never act on it: it may have expired. */
export interface Message {
  state: string;
  label: string;
  controls: Record<string, number | null>;
  reason?: string | null;
  mode?: string;
  event?: DecisionEvent;
  events?: number;
  evidence?: Record<string, number>;
  fresh: boolean;
  sent_at: number;
  valid_for_ms: number;
  prediction: string | null;
  confidence: number | null;
  probabilities: Record<string, number>;
  [field: string]: unknown;
}

/** What to do, until the next one. */
export interface Command {
  /** `no_link` when nothing current has come, and `late` for an event that came too late. */
  state: State;
  /** Null unless the state is `active`. The pipeline's safe label means stop too. */
  label: string | null;
  /** Empty unless the state is `active`. One that is missing or null means: stop, and hold the position. */
  controls: Record<string, number | null>;
  /** Why the service's state isn't `active`. */
  reason: string | null;
  /** The mode that the wearer's switch is in. */
  mode: string | null;
  /** Given once for each event, and null on its repeats. */
  event: DecisionEvent | null;
  /** How many events never came since the command before. */
  lostEvents: number;
  /** Null with `no_link`. */
  message: Message | null;
}

export interface Options {
  /** By default http://127.0.0.1:8750. */
  url?: string;
  pipeline: string;
  token?: string | null;
  /** Gets each command. The first and the last are `no_link`, which repeats every 100 ms while it holds. */
  onCommand(command: Command): void;
  /** Hears why a try to connect failed, such as a wrong token. The client keeps trying. */
  onError?(error: unknown): void;
}

/** Follow a pipeline's decisions, until the function that this returns is called. */
export function follow(options: Options): () => void;
