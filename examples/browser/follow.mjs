// Follows a pipeline's decisions in a browser, by the rules in docs/decisions.md.
// `onCommand` gets {state, label} at least every 250 ms or so. `label` is null unless the state is active.

const RETRY_MS = 500;
const REPEAT_MS = 100;
const SILENT_MS = 2000;
const SYNC_EVERY_MS = 10000;

export function follow({ url, pipeline, token, onCommand }) {
  let expiry;
  let aheadMs; // How far the service's clock is ahead of ours, at most.

  function goSafe() {
    clearTimeout(expiry);
    expiry = setTimeout(goSafe, REPEAT_MS);
    onCommand({ state: "no_link", label: null });
  }

  async function synchronise() {
    const askedAt = performance.now();
    const response = await fetch(`${url}/v1/time`, {
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      signal: AbortSignal.timeout(SILENT_MS),
    });
    if (!response.ok) throw new Error((await response.json()).detail);
    aheadMs = 1000 * (await response.json()).time - askedAt;
  }

  function receive(message) {
    const leftMs = 1000 * message.sent_at + message.valid_for_ms - (performance.now() + aheadMs);
    if (!(leftMs > 0)) return; // It waited somewhere on the way.
    clearTimeout(expiry);
    expiry = setTimeout(goSafe, leftMs);
    onCommand({ state: message.state, label: message.state === "active" ? message.label : null });
  }

  function listen() {
    const address = `${url.replace(/^http/, "ws")}/v1/pipelines/${encodeURIComponent(pipeline)}/decisions`;
    const socket = new WebSocket(address, token ? [`bearer.${token}`] : []);
    const syncing = setInterval(() => synchronise().catch(console.warn), SYNC_EVERY_MS);
    return new Promise((ended) => {
      let silence = setTimeout(ended, SILENT_MS);
      socket.onclose = socket.onerror = ended;
      socket.onmessage = (event) => {
        clearTimeout(silence);
        silence = setTimeout(ended, SILENT_MS);
        receive(JSON.parse(event.data));
      };
    }).finally(() => {
      clearInterval(syncing);
      socket.onmessage = null;
      socket.close();
    });
  }

  (async () => {
    for (;;) {
      goSafe();
      await synchronise().then(listen).catch(console.warn);
      goSafe();
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  })();
}
