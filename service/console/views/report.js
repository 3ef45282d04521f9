// A job's report, in a sandbox, where nothing in it can act as the console.

import { at, fetchFile } from "../core/api.js";
import { stopOnEscape } from "../core/arming.js";
import { useEffect, useShared, useState } from "../core/hooks.js";
import { look } from "../core/theme.js";
import { html } from "../core/ui.js";

export const REPORT = "report.html";

/** No script runs in the frame. It shares the console's origin so that Esc, the theme and its height get across. */
function Frame({ src }) {
  const [page, setPage] = useState(null);
  const [height, setHeight] = useState();
  const theme = useShared(look);
  function adopt({ target: frame }) {
    stopOnEscape(frame.contentWindow);
    setPage(frame.contentDocument.documentElement);
  }
  useEffect(() => void (page && (page.dataset.theme = theme)), [page, theme]);
  useEffect(() => {
    if (!page) return;
    const observer = new ResizeObserver(() => setHeight(`${page.offsetHeight + 1}px`));
    observer.observe(page);
    return () => observer.disconnect();
  }, [page]);
  return html`<iframe class="report" title="Report" sandbox="allow-same-origin" src=${src} inert=${!page} style=${{ height }} onLoad=${adopt} />`;
}

export function Report({ job }) {
  const [loaded, setLoaded] = useState({});
  useEffect(() => {
    const address = fetchFile(at`/jobs/${job.id}/files/${REPORT}`).then(URL.createObjectURL);
    address.then(
      (src) => setLoaded({ src }),
      (error) => setLoaded({ error }),
    );
    return () => address.then(URL.revokeObjectURL, () => {});
  }, [job.id]);
  if (!loaded.src)
    return html`<p class=${loaded.error ? "" : "loading"} role="status">${loaded.error?.message ?? "Loading the report…"}</p>`;
  return html`<${Frame} src=${loaded.src} />`;
}

export function ReportButton({ job }) {
  const [isOpen, setOpen] = useState(false);
  return html`
    <div><button type="button" aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}>${isOpen ? "Hide" : "Show"} the full report</button></div>
    ${isOpen && html`<${Report} job=${job} />`}`;
}
