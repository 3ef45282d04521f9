// The service's public routes, with the token.

const BASE = new URL("../../v1", import.meta.url).href;
const TOKEN_KEY = "nervelane-token";
const RETRY_MS = 500;
const UNREACHABLE = "The service doesn't answer. Check that it runs, and the network between.";

/** A refusal in the service's own words. `status` is 0 if there was no answer. */
export class Problem extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

const token = () => sessionStorage.getItem(TOKEN_KEY);
const hasToken = () => token() !== null;
export const setToken = (value) => sessionStorage.setItem(TOKEN_KEY, value);

/** A tag for paths that keeps each name in its place: at`/models/${name}`. */
export const at = (parts, ...names) => String.raw({ raw: parts }, ...names.map(encodeURIComponent));

function refusal(status, text) {
  try {
    return new Problem(JSON.parse(text).detail, status);
  } catch {
    return new Problem(status ? `The service answered with status ${status}.` : UNREACHABLE, status);
  }
}

async function request(method, path, body, timeoutMs, read) {
  const headers = hasToken() ? { Authorization: `Bearer ${token()}` } : {};
  if (body !== undefined) headers["Content-Type"] = "application/json";
  const text = JSON.stringify(body);
  const signal = timeoutMs ? AbortSignal.timeout(timeoutMs) : undefined;
  try {
    const response = await fetch(BASE + path, { method, headers, signal, cache: "no-store", body: text });
    if (!response.ok) throw refusal(response.status, await response.text());
    return await read(response);
  } catch (error) {
    throw error instanceof Problem ? error : refusal(0);
  }
}

export function call(method, path, body, timeoutMs = 300_000) {
  return request(method, path, body, timeoutMs, async (response) => JSON.parse((await response.text()) || "null"));
}

export const fetchFile = (path) => request("GET", path, undefined, 0, (response) => response.blob());

export async function download(path, name) {
  // A link can't carry the token, but lets the browser stream a large file to the disk.
  const href = hasToken() ? URL.createObjectURL(await fetchFile(path)) : BASE + path;
  Object.assign(document.createElement("a"), { href, download: name }).click();
  if (hasToken()) setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** `onProgress` gets the share that is sent, which fetch can't tell. */
export function upload(path, file, onProgress, method = "PUT") {
  return new Promise((resolve, reject) => {
    const sending = new XMLHttpRequest();
    sending.open(method, BASE + path);
    if (hasToken()) sending.setRequestHeader("Authorization", `Bearer ${token()}`);
    sending.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    sending.onloadend = () =>
      sending.status >= 200 && sending.status < 300 ? resolve() : reject(refusal(sending.status, sending.responseText));
    sending.send(file);
  });
}

/** Keeps a websocket open, and returns the function that ends it. With `silentMs`, silence counts as a loss. */
export function listen(path, onMessage, silentMs) {
  let socket, timer;
  function drop() {
    clearTimeout(timer);
    const old = socket;
    old.onmessage = old.onclose = null;
    // Browsers report a socket that is closed while it connects as a failure.
    if (old.readyState === WebSocket.CONNECTING) old.onopen = () => old.close();
    else old.close();
  }
  function retry() {
    drop();
    timer = setTimeout(open, RETRY_MS);
  }
  function expectMore() {
    clearTimeout(timer);
    if (silentMs) timer = setTimeout(retry, silentMs);
  }
  function open() {
    socket = new WebSocket(BASE.replace(/^http/, "ws") + path, hasToken() ? [`bearer.${token()}`] : []);
    socket.onclose = retry;
    socket.onmessage = (event) => {
      expectMore();
      onMessage(JSON.parse(event.data));
    };
    expectMore();
  }
  open();
  return drop;
}
