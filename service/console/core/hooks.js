// Keeps views current: polls, sockets, frames and the user's actions.

import { useEffect, useLayoutEffect, useReducer, useRef, useState } from "../vendor/hooks.js";
import { call, listen } from "./api.js";

export { useContext, useEffect, useLayoutEffect, useMemo, useRef, useState } from "../vendor/hooks.js";

const POLL_TIMEOUT_MS = 4000;
/** Longer than a double click or tap. */
export const SETTLE_MS = 600;
const polls = new Set();
const drafts = new Map();

/** A value that lives outside the views. `useShared` follows it. */
export class Shared {
  listeners = new Set();

  constructor(value) {
    this.value = value;
  }

  set(value) {
    this.value = value;
    this.listeners.forEach((tell) => tell(value));
  }
}

export function useShared(shared) {
  const [, render] = useReducer((count) => count + 1, 0);
  useLayoutEffect(() => {
    shared.listeners.add(render);
    return () => shared.listeners.delete(render);
  }, [shared]);
  return shared.value;
}

/** As `useState`, for what the user has entered and not yet sent. It outlasts a visit to another view. */
export function useDraft(key, first) {
  if (!drafts.has(key)) drafts.set(key, new Shared(first));
  const draft = drafts.get(key);
  return [useShared(draft), (value) => draft.set(value)];
}

/** `value` is undefined until the first answer, and stays through an `error`. A null path polls nothing. */
export function usePoll(path, everyMs, { followsActions = true } = {}) {
  const [state, setState] = useState({});
  useEffect(() => {
    if (path === null) return;
    let timer,
      turn = 0;
    async function poll() {
      clearTimeout(timer);
      const own = ++turn;
      const answer = await call("GET", path, undefined, POLL_TIMEOUT_MS).then(
        (value) => ({ value, error: null }),
        (error) => ({ error }),
      );
      if (own !== turn) return;
      setState((old) => ({ ...(old.path === path ? old : {}), ...answer, path }));
      if (answer.error?.status !== 401) timer = setTimeout(poll, everyMs);
    }
    if (followsActions) polls.add(poll);
    poll();
    return () => {
      turn++;
      clearTimeout(timer);
      polls.delete(poll);
    };
  }, [path, everyMs]);
  return state.path === path ? state : {};
}

/** Makes every poll ask again now, and waits for the answers. */
export const refresh = () => Promise.all([...polls].map((poll) => poll()));

/** A function that always calls the latest `callback`. */
function useLatest(callback) {
  const latest = useRef();
  latest.current = callback;
  return (...values) => latest.current(...values);
}

export function useSocket(path, onMessage) {
  const handle = useLatest(onMessage);
  useEffect(() => listen(path, handle), [path]);
}

/** Calls `onFrame` at most every `everyMs`, and never while the page is hidden. */
export function useFrames(everyMs, onFrame) {
  const handle = useLatest(onFrame);
  // A plain effect ends only after the next frame, by when its canvas would be gone.
  useLayoutEffect(() => {
    let timer, frame;
    function step() {
      timer = setTimeout(() => (frame = requestAnimationFrame(step)), Math.max(everyMs - 10, 0));
      handle();
    }
    frame = requestAnimationFrame(step);
    return () => {
      clearTimeout(timer);
      cancelAnimationFrame(frame);
    };
  }, [everyMs]);
}

/** Renders again every `everyMs`, or with `read`, only when its value has changed. */
export function useTicker(everyMs, read = () => ({})) {
  const [, render] = useReducer((count) => count + 1, 0);
  const shown = useRef();
  shown.current = read();
  useFrames(everyMs, () => read() !== shown.current && render());
}

/** The latest failure, which the shell shows. */
export const problem = new Shared(null);
export const report = (message) => problem.set(message);

/** Runs what the user asked for, reports its failure, and brings the views up to date. Returns whether it worked. */
export async function attempt(work) {
  report(null);
  try {
    await work();
  } catch (error) {
    report(error.message);
    refresh();
    return false;
  }
  await refresh();
  return true;
}

/** `attempt`, which does nothing while the last one is under way or has only just been asked for. */
export function useAction() {
  const [busy] = useState(() => new Shared(false));
  async function run(work) {
    if (busy.value) return;
    busy.set(true);
    const settled = new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
    if (await attempt(work)) await settled;
    busy.set(false);
  }
  return [run, useShared(busy)];
}

/** An object of settings that this browser remembers, and a function that changes some. */
export function useSettings(key, defaults) {
  const [own, setOwn] = useState(() => {
    try {
      return JSON.parse(localStorage.getItem(`nervelane-${key}`)) ?? {};
    } catch {
      return {};
    }
  });
  const change = useLatest((changes) => {
    setOwn({ ...own, ...changes });
    localStorage.setItem(`nervelane-${key}`, JSON.stringify({ ...own, ...changes }));
  });
  return [{ ...defaults, ...own }, change];
}
