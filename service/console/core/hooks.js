// Keeps views current: polls, sockets, frames and the user's actions.

import { useEffect, useLayoutEffect, useReducer, useRef, useState } from "../vendor/hooks.js";
import { call, listen } from "./api.js";

export { useEffect, useMemo, useRef, useState } from "../vendor/hooks.js";

const POLL_TIMEOUT_MS = 4000;
const polls = new Set();
const problemListeners = new Set();

/** `value` is undefined until the first answer, and stays through an `error`. A null path polls nothing. */
export function usePoll(path, everyMs) {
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
    polls.add(poll);
    poll();
    return () => {
      turn++;
      clearTimeout(timer);
      polls.delete(poll);
    };
  }, [path, everyMs]);
  return state.path === path ? state : {};
}

/** Makes every poll ask again now. */
export const refresh = () => polls.forEach((poll) => poll());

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

/** Runs what the user asked for. Its failure is shown by `useProblem`, and every poll follows it. */
export function useAction() {
  const [isBusy, setBusy] = useState(false);
  async function run(work) {
    setBusy(true);
    problemListeners.forEach((tell) => tell(null));
    try {
      await work();
    } catch (error) {
      problemListeners.forEach((tell) => tell(error.message));
    } finally {
      setBusy(false);
      refresh();
    }
  }
  return [run, isBusy];
}

export function useProblem() {
  const [problem, setProblem] = useState(null);
  useEffect(() => {
    problemListeners.add(setProblem);
    return () => problemListeners.delete(setProblem);
  }, []);
  return [problem, () => setProblem(null)];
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
  function change(changes) {
    setOwn({ ...own, ...changes });
    localStorage.setItem(`nervelane-${key}`, JSON.stringify({ ...own, ...changes }));
  }
  return [{ ...defaults, ...own }, change];
}
