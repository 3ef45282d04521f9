// Uploading models and recordings. No file replaces another, and one that is refused doesn't stop the rest.

import { at, call, upload } from "../core/api.js";
import { attempt, useDraft, useRef } from "../core/hooks.js";
import { fetchModelNames, freeName, recordingNames } from "../core/names.js";
import { Notice, Progress, html } from "../core/ui.js";

export const MODEL_SUFFIX = ".safetensors";

const stemOf = (file) => file.replace(/\.[^.]*$/, "");

/** For each kind: the files to offer, the name that a file asks for, and the names that some files get. */
const KINDS = {
  model: {
    accept: MODEL_SUFFIX,
    wanted: stemOf,
    async names(files) {
      const taken = await fetchModelNames();
      for (const file of files) taken.push(freeName(stemOf(file), taken));
      return taken.slice(-files.length);
    },
  },
  recording: {
    accept: ".npz,.edf,.bdf,.gdf,.xdf,.c3d,.mat,.csv,.tsv,.txt",
    wanted: (file) => file.normalize("NFC"),
    names: async (files) =>
      recordingNames(
        files,
        (await call("GET", "/recordings")).map(({ name }) => name),
      ),
  },
};

const useUploads = (what) => useDraft(`uploads-${what}`, { notes: [] });

export function UploadButton({ what }) {
  const { accept, wanted, names: namesFor } = KINDS[what];
  const input = useRef();
  const [{ sending }, show] = useUploads(what);
  async function send(files) {
    const notes = [];
    const names = await namesFor(files.map((file) => file.name));
    for (const [place, file] of files.entries()) {
      const name = names[place];
      const onProgress = (share) => show({ notes, sending: { name, share } });
      onProgress(0);
      await upload(`/${what}s${at`/${name}`}`, file, onProgress).then(
        () => name !== wanted(file.name) && notes.push(["quiet", `"${file.name}" is stored as "${name}".`]),
        (error) => notes.push(["bad", `"${file.name}" is not stored. ${error.message}`]),
      );
    }
    show({ notes });
  }
  function onChange({ target }) {
    const files = [...target.files];
    target.value = "";
    if (files.length) attempt(() => send(files));
  }
  return html`
    <input type="file" ref=${input} hidden multiple accept=${accept} aria-label="File of a ${what}" onChange=${onChange} />
    <button type="button" aria-disabled=${Boolean(sending)} onClick=${() => sending || input.current.click()}>Upload a ${what}</button>`;
}

/** How the latest upload is going, and what became of each file that isn't stored under its own name. */
export function Uploads({ what }) {
  const [{ sending, notes }, show] = useUploads(what);
  return html`
    ${sending && html`<${Progress} label="Uploading" share=${sending.share} step=${sending.name} />`}
    ${notes.map(([tone, text]) => html`<${Notice} tone=${tone} role="status">${text}<//>`)}
    ${!sending && notes.length > 0 && html`<div><button type="button" onClick=${() => show({ notes: [] })}>Dismiss</button></div>`}`;
}
