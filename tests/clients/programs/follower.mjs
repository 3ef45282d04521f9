// Prints what the JavaScript client gives. It is type-checked too, as a user's program would be.

import { follow } from "nervelane-client";

const url = /** @type {any} */ (globalThis).process.argv[2];

follow({
  url,
  pipeline: "hand",
  token: "secret",
  onError() {},
  onCommand({ state, label, controls, reason, mode, event, lostEvents }) {
    const more = { controls: Object.values(controls), event: event !== null, lost: lostEvents };
    console.log(JSON.stringify({ state, label, reason, mode, ...more }));
  },
});
