// Pictures of a right hand that makes a gesture. A gesture is known by its name.

import { AND } from "../core/joints.js";
import { html } from "../core/ui.js";

// The wrist is at (0, 0), and the fingers point up. The palm faces the viewer, or from the side, the left.
const PALM = "M-13 0Q-19-18-17-40H17Q20-18 13 0z";
const EDGE = "M-9 0Q-11-20-5-42H5Q11-20 9 0z";
const FINGERS = {
  loose: "M-14-40l-1-15M-4.5-40l0-21M5-40l0-24M14.5-40l1-20M14-12l13-11 1-13",
  flat: "M-14-40l0-22M-4.5-40l0-30M5-40l0-33M14.5-40l0-29M14-12l11-12 1-14",
  spread: "M-14-39l-13-19M-5-40l-6-30M5-40l3-33M14-39l13-26M14-10l17-7 12-11",
  point: "M14.5-40l1-32",
  pinch: "M-14-40l-8-20M-5-40l-4-29M5-40l0-32M14-40q10-22 23-12M14-10q26-6 25-33",
  side: "M0-40l-1-30M-6-12l-10-13-1-11",
};
const CURLED = ["M-14-43v14", "M-4.5-46v18", "M5-47v19", "M14.5-45v16"];
const THUMB_OVER = "M16-10q8-13-12-13";
const TURN = "M-34 24a34 11 0 0 0 68 0m-9 3 9-5 3 10";
const SWING = "M0-88a88 88 0 0 0-44 12m4-10-5 11 12 1";

const POSES = {
  rest: { fingers: "loose", words: "Let the hand go loose" },
  fist: { curled: 4, words: "Close the hand" },
  open: { fingers: "spread", words: "Spread the fingers" },
  pinch: { fingers: "pinch", words: "Press the thumb and the forefinger together" },
  point: { fingers: "point", curled: 3, words: "Point with the forefinger" },
  flexion: { fingers: "side", bend: -58, arrow: SWING, words: "Bend the wrist toward the palm" },
  extension: { fingers: "side", bend: 52, arrow: SWING, isMirrored: true, words: "Bend the wrist back" },
  radial: { fingers: "flat", bend: 24, arrow: SWING, isMirrored: true, words: "Tilt the hand toward the thumb" },
  ulnar: { fingers: "flat", bend: -32, arrow: SWING, words: "Tilt the hand toward the little finger" },
  pronation: { fingers: "flat", arrow: TURN, isMirrored: true, isBack: true, words: "Turn the palm down" },
  supination: { fingers: "flat", arrow: TURN, words: "Turn the palm up" },
};
const OTHER_WORDS = { close: "fist", closed: "fist", power: "fist", grip: "fist", spread: "open", index: "point" };

function poseOf(name) {
  const words = name.toLowerCase().split(/[^a-z]+/);
  const known = [...words, ...words.map((word) => OTHER_WORDS[word])].find((word) => Object.hasOwn(POSES, word));
  return POSES[known];
}

const Hand = ({ pose: { fingers, curled = 0, bend = 0, arrow, isMirrored, isBack, words } }) => html`
  <figure>
    <svg viewBox="-75 -100 150 150" role="img" aria-label=${words}>
      <path class="flesh" d=${fingers === "side" ? "M-9 0H9L12 46H-12z" : "M-12 0H12L16 46H-16z"} />
      <g transform="rotate(${bend}) scale(${isBack ? -1 : 1} 1)">
        <path class="flesh" d=${fingers === "side" ? EDGE : PALM} />
        ${fingers && html`<path class="finger" d=${FINGERS[fingers]} />`}
        ${(curled ? [...CURLED.slice(0, curled), THUMB_OVER] : []).map((d) => html`<path class="gap" d=${d} /><path class="finger" d=${d} />`)}
      </g>
      ${arrow && html`<path class="arrow" d=${arrow} transform="scale(${isMirrored ? -1 : 1} 1)" />`}
    </svg>
    <figcaption>${words}</figcaption>
  </figure>`;

/** One for each part of a combination. A gesture that it doesn't know gets none. */
export const Hands = ({ label }) =>
  html`<div class="hands">${label
    .split(AND)
    .map(poseOf)
    .filter(Boolean)
    .map((pose) => html`<${Hand} pose=${pose} />`)}</div>`;
