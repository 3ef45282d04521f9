// The shell: the link to the service, the chosen pipeline with its arming, and the way between the views.

import { render } from "preact";
import { hasToken, setToken } from "./core/api.js";
import { Feed } from "./core/feed.js";
import { refresh, useAction, useEffect, usePoll, useProblem, useSettings, useState, useTicker } from "./core/hooks.js";
import { arm, disarm, link } from "./core/pipelines.js";
import { Badge, Button, Empty, Field, Form, Input, Notice, Pending, Select, StateBadge, html } from "./core/ui.js";
import { stateOf, titled } from "./core/words.js";
import { Artifacts } from "./views/artifacts.js";
import { Calibrate } from "./views/calibrate.js";
import { Check } from "./views/check.js";
import { Connect } from "./views/connect.js";
import { Library } from "./views/library.js";
import { Practise } from "./views/practise.js";
import { Run } from "./views/run.js";

const VIEWS = {
  connect: Connect,
  check: Check,
  calibrate: Calibrate,
  run: Run,
  artifacts: Artifacts,
  practise: Practise,
  library: Library,
};
const WITHOUT_PIPELINE = ["connect", "library"];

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

function Theme() {
  const [{ theme }, change] = useSettings("look", { theme: "auto" });
  useEffect(() => {
    const dark = matchMedia("(prefers-color-scheme: dark)");
    const apply = () =>
      (document.documentElement.dataset.theme = theme !== "auto" ? theme : dark.matches ? "dark" : "light");
    apply();
    dark.addEventListener("change", apply);
    return () => dark.removeEventListener("change", apply);
  }, [theme]);
  const options = [
    ["auto", "Auto theme"],
    ["light", "Light"],
    ["dark", "Dark"],
  ];
  return html`<${Select} class="plain" aria-label="Theme" options=${options} value=${theme} onChoose=${(theme) => change({ theme })} />`;
}

/** Two buttons and not one switch, so that a second press of Disarm can never arm. */
function Arming({ pipeline, feed }) {
  const [run] = useAction();
  const stop = () => run(() => disarm(pipeline.name));
  useTicker(100, () => feed?.current?.state);
  useEffect(() => {
    const onKey = (event) => event.key === "Escape" && !event.repeat && stop();
    addEventListener("keydown", onKey, true);
    return () => removeEventListener("keydown", onKey, true);
  }, [pipeline.name]);
  const state = stateOf(pipeline, feed?.current?.state);
  return html`
    <div class="states" data-state=${state}>
      <${StateBadge} state=${state} />
      ${state === "disarmed" && !pipeline.has_signal && html`<${StateBadge} state="no_signal" />`}
      ${pipeline.recording && html`<${Badge} tone="warn">Recording<//>`}
    </div>
    <div class="arming">
      <${Button} disabled=${pipeline.armed || !pipeline.model} work=${() => arm(pipeline.name)}>
        ${pipeline.armed && pipeline.model ? "Armed" : "Arm"}
      <//>
      <button type="button" class="danger" aria-keyshortcuts="Escape" onClick=${stop}>Disarm <kbd aria-hidden="true">Esc</kbd></button>
    </div>`;
}

function AskToken() {
  const [text, setText] = useState("");
  async function enter() {
    setToken(text.trim());
    setText("");
    refresh();
  }
  return html`
    <${Form} class="panel gate" work=${enter}>
      <h2>This service needs its token</h2>
      ${hasToken() && html`<${Notice} tone="bad">That token was refused.<//>`}
      <${Field} label="Token" hint="It is the service's NERVELANE_TOKEN. This tab forgets it when it closes.">
        <${Input} type="password" required autofocus pattern="\\s*[A-Za-z0-9._~+\\-]+\\s*" value=${text} onEdit=${setText} />
      <//>
      <button class="primary">Open the console</button>
    <//>`;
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
  const [problem, dismiss] = useProblem();
  const isLocked = poll.error?.status === 401;
  const names = isLocked ? [] : (poll.value?.map((each) => each.name) ?? []);
  const pipeline = names.includes(name) ? poll.value.find((each) => each.name === name) : undefined;
  const feed = useFeed(pipeline?.name);
  useEffect(() => {
    if (!name && names.length) location.replace(link(view, names[0]));
  }, [name, names[0]]);
  useEffect(
    () => void (document.title = [titled(view), pipeline?.name, "Nervelane"].filter(Boolean).join(" · ")),
    [view, pipeline?.name],
  );

  return html`
    <div class="top">
      <header>
        <span class="brand"><img src="console/icon.svg" alt="" />Nervelane</span>
        ${
          names.length > 0 &&
          html`
          <${Select} aria-label="Pipeline" value=${pipeline?.name ?? ""} onChoose=${(chosen) => (location.hash = link(view, chosen))}
            options=${pipeline ? names : [["", "Choose a pipeline"], ...names]} />`
        }
        ${pipeline && html`<${Arming} pipeline=${pipeline} feed=${feed} />`}
      </header>
      <nav aria-label="Views">
        ${Object.keys(VIEWS).map((each) => html`<a href=${link(each, name)} aria-current=${each === view ? "page" : null}>${titled(each)}</a>`)}
        <${Theme} />
      </nav>
      <div role="alert">
        ${
          poll.error &&
          poll.value &&
          !isLocked &&
          html`
          <${Notice} tone="bad"><b>Disconnected.</b> ${poll.error.message} What you see may be out of date. Trying again…<//>`
        }
        ${problem && html`<${Notice} tone="bad"><span>${problem}</span><button type="button" onClick=${dismiss}>Dismiss</button><//>`}
      </div>
    </div>
    <main class="${view} ${poll.error && !isLocked && poll.value ? "stale" : ""}">
      <h1 class="unseen">${titled(view)}</h1>
      <${Content} view=${view} poll=${poll} pipeline=${pipeline} feed=${feed} />
    </main>`;
}

render(html`<${App} />`, document.getElementById("app"));
