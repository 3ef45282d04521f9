// Recording a pipeline, with labels from where the user says.

import { at, call } from "../core/api.js";
import { useDraft } from "../core/hooks.js";
import { link, useMarkerStreams } from "../core/pipelines.js";
import { Button, Field, Select, html } from "../core/ui.js";

export function Recorder({ pipeline: { name, recording, markers: own } }) {
  const [markers, setMarkers] = useDraft(`markers-${name}`, null);
  const streams = new Set([...useMarkerStreams(!recording), ...(markers ? [markers] : [])]);
  const options = [
    [null, own?.source ? "The pipeline's markers" : "The console's cues"],
    ...[...streams].map((stream) => [stream, `Stream ${stream}`]),
  ];
  const start = () => call("POST", "/recordings", { pipeline: name, markers: markers && { name: markers } });
  const stop = () => call("POST", at`/recordings/${recording}/stop`);
  return html`
    <div class="row bottom">
      <${Field} label="Labels from"><${Select} disabled=${Boolean(recording)} options=${options} value=${markers} onChoose=${setMarkers} /><//>
      <${Button} work=${recording ? stop : start}>${recording ? "Stop recording" : "Record"}<//>
    </div>
    ${recording && html`<small>To ${recording}, in the <a href=${link("library", name)}>library</a>.</small>`}`;
}
