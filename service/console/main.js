// The shell: the link to the service, the chosen pipeline with its arming, and the way between the views.

import { render } from "preact";
import { at, call, setToken } from "./core/api.js";
import { arm, doubt, resumeStopping, stopAll, stopOnEscape } from "./core/arming.js";
import { Feed } from "./core/feed.js";
import { problem, refresh, report, useEffect, usePoll, useRef, useShared, useState, useTicker } from "./core/hooks.js";
import { ignoreSecondClicks, keepFocusNear } from "./core/manners.js";
import { canCommand, link } from "./core/pipelines.js";
import { Theme } from "./core/theme.js";
import { Badge, Button, Empty, Field, Input, Notice, Pending, Select, StateBadge, html } from "./core/ui.js";
import { stateOf, titled } from "./core/words.js";
import { Artifacts } from "./views/artifacts.js";
import { Calibrate } from "./views/calibrate.js";
import { Check } from "./views/check.js";
import { Connect } from "./views/connect.js";
import { Feedback, offersFeedback } from "./views/feedback.js";
import { History } from "./views/history.js";
import { Library } from "./views/library.js";
import { Practise } from "./views/practise.js";
import { Run } from "./views/run.js";
import { Stimuli, offersStimuli } from "./views/stimuli.js";
import { Units } from "./views/units.js";

const VIEWS = {
  connect: Connect,
  check: Check,
  calibrate: Calibrate,
  run: Run,
  artifacts: Artifacts,
  units: Units,
  stimuli: Stimuli,
  feedback: Feedback,
  practise: Practise,
  history: History,
  library: Library,
};
const WITHOUT_PIPELINE = ["connect", "history", "library"];

function useRoute() {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = () => setHash(location.hash);
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  const [view, name] = hash.slice(1).split("/");
  return [Object.hasOwn(VIEWS, view) ? view : "connect", name];
}

function useFeed(name) {
  const [opened, setOpened] = useState({});
  useEffect(() => {
    if (!name) return;
    const feed = new Feed(name);
    setOpened({ name, feed });
    return () => feed.close();
  }, [name]);
  return name && opened.name === name ? opened.feed : null;
}

/** Says so, in whatever view, when a recording that was under way has ended early. */
function useRecordingWatch(pipelines) {
  const open = pipelines.map((each) => each.recording).filter(Boolean);
  const before = useRef([]);
  useEffect(() => {
    for (const name of before.current.filter((each) => !open.includes(each))) {
      call("GET", at`/recordings/${name}`).then(
        (found) => found.state === "failed" && report(`The recording "${name}" ended early. ${found.problem}`),
        () => {}, // The library says it too.
      );
    }
    before.current = open;
  }, [open.join("/")]);
}

function States({ pipelines, pipeline, feed }) {
  useTicker(100, () => feed?.current?.state);
  const state = pipeline && stateOf(pipeline, feed?.current?.state);
  const others = pipelines.filter((each) => each !== pipeline && canCommand(each)).length;
  return html`
    <div class="states" data-state=${state}>
      ${pipeline && html`<${StateBadge} state=${state} />`}
      ${state === "disarmed" && !pipeline.has_signal && html`<${StateBadge} state="no_signal" />`}
      ${pipeline?.recording && html`<${Badge} tone="warn">Recording<//>`}
      ${others > 0 && html`<${Badge} tone="warn">${others} ${pipeline && "more "}armed<//>`}
      ${!others && !pipeline && pipelines.length > 0 && html`<${Badge} tone="off">None armed<//>`}
    </div>`;
}

/** Two buttons and not one switch, so that a second press of Disarm can never arm. */
const Arming = ({ pipeline }) => html`
  <div class="arming">
    ${pipeline && html`<${Button} disabled=${pipeline.armed || !pipeline.model} work=${() => arm(pipeline)}>${canCommand(pipeline) ? "Armed" : "Arm"}<//>`}
    <button type="button" class="danger" title="Disarm every pipeline" aria-keyshortcuts="Escape" data-always onClick=${stopAll}>
      Disarm <kbd aria-hidden="true">Esc</kbd>
    </button>
  </div>`;

function Alerts({ lost }) {
  const [why, failure] = [useShared(doubt), useShared(problem)];
  return html`
    <div role="alert">
      ${why && html`<${Notice} tone="bad"><b>A pipeline may still be armed!</b> ${why} The console keeps trying to disarm.<//>`}
      ${lost && html`<${Notice} tone="bad"><b>Disconnected.</b> ${lost.message} What you see may be out of date. Trying again…<//>`}
      ${failure && html`<${Notice} tone="bad"><span>${failure}</span><button type="button" onClick=${() => report(null)}>Dismiss</button><//>`}
    </div>`;
}

function AskToken() {
  const [text, setText] = useState("");
  const [answer, setAnswer] = useState(null);
  async function enter(event) {
    event.preventDefault();
    setToken(text.trim());
    setAnswer(html`<p class="faint" role="status">Checking the token…</p>`);
    try {
      await call("GET", "/time");
      refresh();
    } catch (error) {
      const why = error.status === 401 ? "That token was refused." : error.message;
      setAnswer(html`<${Notice} tone="bad" role="status">${why}<//>`);
    }
  }
  return html`
    <form class="panel gate" onSubmit=${enter}>
      <h2>This service needs its token</h2>
      <${Field} label="Token" hint="It is the service's NERVELANE_TOKEN. This tab forgets it when it closes.">
        <${Input} type="password" required autofocus pattern="\\s*[A-Za-z0-9._~+\\-]+\\s*" value=${text} onEdit=${setText} />
      <//>
      <button class="primary">Open the console</button>
      ${answer}
    </form>`;
}

function Content({ view, poll, pipeline, feed }) {
  if (poll.error?.status === 401) return html`<${AskToken} />`;
  if (!poll.value) return html`<${Pending} poll=${poll} what="Connecting to the service" />`;
  if (WITHOUT_PIPELINE.includes(view)) return html`<${VIEWS[view]} pipelines=${poll.value} pipeline=${pipeline} />`;
  if (pipeline) return feed && html`<${VIEWS[view]} key=${pipeline.name} pipeline=${pipeline} feed=${feed} />`;
  return html`<${Empty} title="No pipeline is chosen"><p><a href="#connect">Connect an amplifier</a> first.</p><//>`;
}

function App() {
  const [view, name] = useRoute();
  const poll = usePoll("/pipelines", 500);
  const isLocked = poll.error?.status === 401;
  const lost = poll.value && !isLocked && poll.error;
  const pipelines = (!isLocked && poll.value) || [];
  const names = pipelines.map((each) => each.name);
  const pipeline = pipelines.find((each) => each.name === name);
  useRecordingWatch(pipelines);
  const feed = useFeed(pipeline?.name);
  useEffect(() => {
    if (!name && names.length) location.replace(link(view, names[0]));
  }, [name, names[0]]);
  const title = [titled(view), pipeline?.name, "Nervelane"].filter(Boolean).join(" · ");
  useEffect(() => void (document.title = title), [title]);
  const offered = pipeline ? names : [["", "Choose a pipeline"], ...names];
  const isOffered = {
    units: Boolean(pipeline?.motor_units),
    stimuli: offersStimuli(pipeline),
    feedback: offersFeedback(pipeline),
  };
  const views = Object.keys(VIEWS).filter((each) => each === view || (isOffered[each] ?? true));
  const choose = (chosen) => (location.hash = link(view, chosen));

  return html`
    <div class="top" tabindex="-1">
      <header>
        <span class="brand"><img src="console/icon.svg" alt="" />Nervelane</span>
        ${names.length > 0 && html`<${Select} aria-label="Pipeline" options=${offered} value=${pipeline?.name ?? ""} onChoose=${choose} />`}
        <${States} pipelines=${pipelines} pipeline=${pipeline} feed=${feed} />
        <${Arming} pipeline=${pipeline} />
      </header>
      <nav aria-label="Views">
        ${views.map((each) => html`<a href=${link(each, name)} aria-current=${each === view ? "page" : null}>${titled(each)}</a>`)}
        <${Theme} />
      </nav>
      <${Alerts} lost=${lost} />
    </div>
    <main class="${view} ${lost ? "stale" : ""}" tabindex="-1">
      <h1 class="unseen">${titled(view)}</h1>
      <${Content} view=${view} poll=${poll} pipeline=${pipeline} feed=${feed} />
    </main>`;
}

const root = document.getElementById("app");
stopOnEscape(window);
resumeStopping();
ignoreSecondClicks(root);
keepFocusNear(root);
render(html`<${App} />`, root);
