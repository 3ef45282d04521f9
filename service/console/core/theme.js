// The light or dark look, as the user or the system chose.

import { Shared, useEffect, useSettings } from "./hooks.js";
import { Select, html } from "./ui.js";

const OPTIONS = [
  ["auto", "Auto theme"],
  ["light", "Light"],
  ["dark", "Dark"],
];

/** "light" or "dark". */
export const look = new Shared("light");

export function Theme() {
  const [{ theme }, change] = useSettings("look", { theme: "auto" });
  useEffect(() => {
    const dark = matchMedia("(prefers-color-scheme: dark)");
    function apply() {
      look.set(theme !== "auto" ? theme : dark.matches ? "dark" : "light");
      document.documentElement.dataset.theme = look.value;
    }
    apply();
    dark.addEventListener("change", apply);
    return () => dark.removeEventListener("change", apply);
  }, [theme]);
  return html`<${Select} class="plain" aria-label="Theme" options=${OPTIONS} value=${theme} onChoose=${(theme) => change({ theme })} />`;
}
