// Follows a pipeline's decisions in a browser or in Node.js, by the rules in docs/decisions.md.

/** @import { Message, Options } from "./index.d.ts" */

const RETRY_MS = 250;
const REPEAT_MS = 100;
const SILENT_MS = 2000;
const SYNC_EVERY_MS = 10000;
const SYNC_TRIES = 3;

/** @param {Options} options */
export function follow({ url = "http://127.0.0.1:8750", pipeline, token, onCommand, onError = console.warn }) {
  const base = url.replace(/\/+$/, "");
  const stopped = new AbortController();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let expiry;
  /** @type {number | undefined} The service's count of events, as far as each was given or reported lost. */
  let counted;
  let aheadMs = 0; // How far the service's clock is ahead of ours, at most.
  let hangUp = () => {};

  function goSafe() {
    clearTimeout(expiry);
    if (!stopped.signal.aborted) expiry = setTimeout(goSafe, REPEAT_MS);
    const nothing = { label: null, reason: null, mode: null, event: null, message: null };
    onCommand({ state: "no_link", controls: {}, lostEvents: 0, ...nothing });
  }

  async function synchronise() {
    const bounds = [];
    while (bounds.length < SYNC_TRIES) {
      const askedAt = performance.now();
      const response = await fetch(`${base}/v1/time`, {
        headers: token ? { Authorization: `Bearer ${token}` } : {},
        signal: AbortSignal.timeout(SILENT_MS),
        cache: "no-store",
      });
      const reply = await response.json();
      if (!response.ok) throw new Error(reply.detail);
      // The clock was read after we asked, so an error makes messages expire early and never late.
      bounds.push(1000 * reply.time - askedAt);
    }
    aheadMs = Math.min(...bounds);
  }

  /** @param {Message} message */
  function receive(message) {
    const leftMs = 1000 * message.sent_at + message.valid_for_ms - (performance.now() + aheadMs);
    const isCurrent = leftMs > 0;
    const event = (message.fresh && message.event) || null;
    if (!isCurrent && !event) return goSafe(); // It waited somewhere on the way.

    const events = message.events ?? 0;
    const before = events - (event ? 1 : 0);
    counted ??= before;
    const lostEvents = before >= counted ? before - counted : before; // A service that restarts counts anew.
    counted = events;

    const state = !isCurrent && message.state === "active" ? "late" : message.state;
    clearTimeout(expiry);
    expiry = setTimeout(goSafe, isCurrent ? leftMs : 0);
    onCommand({
      state,
      label: state === "active" ? message.label : null,
      controls: state === "active" ? message.controls : {},
      reason: message.reason ?? null,
      mode: message.mode ?? null,
      event,
      lostEvents,
      message,
    });
  }

  async function listen() {
    const address = `${base.replace(/^http/, "ws")}/v1/pipelines/${encodeURIComponent(pipeline)}/decisions`;
    const socket = new WebSocket(address, token ? [`bearer.${token}`] : []);
    /** @type {Promise<void>} */
    const ended = new Promise((end) => (hangUp = () => end()));
    const end = hangUp;
    const syncing = setInterval(() => synchronise().catch(end), SYNC_EVERY_MS);
    let silence = setTimeout(end, SILENT_MS);
    socket.onclose = socket.onerror = end;
    socket.onmessage = ({ data }) => {
      clearTimeout(silence);
      silence = setTimeout(end, SILENT_MS);
      if (!stopped.signal.aborted) receive(JSON.parse(data));
    };
    await ended;
    clearInterval(syncing);
    clearTimeout(silence);
    socket.onmessage = null;
    socket.close();
  }

  async function run() {
    while (!stopped.signal.aborted) {
      try {
        await synchronise();
        if (!stopped.signal.aborted) await listen();
      } catch (error) {
        onError(error);
      }
      if (stopped.signal.aborted) return;
      goSafe();
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }

  goSafe();
  run();
  return () => {
    if (stopped.signal.aborted) return;
    stopped.abort();
    hangUp();
    goSafe();
  };
}
