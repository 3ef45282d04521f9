// A job's report, in a sandbox, where nothing in it can act as the console.

import { at, fetchFile } from "../core/api.js";
import { useEffect, useState } from "../core/hooks.js";
import { Button, html } from "../core/ui.js";

export const REPORT = "report.html";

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
  return html`<iframe class="report" title="Report" sandbox="" src=${loaded.src} />`;
}

export function ReportButton({ job }) {
  const [isOpen, setOpen] = useState(false);
  return html`
    <div><${Button} aria-expanded=${isOpen} work=${() => setOpen(!isOpen)}>${isOpen ? "Hide" : "Show"} the full report<//></div>
    ${isOpen && html`<${Report} job=${job} />`}`;
}
