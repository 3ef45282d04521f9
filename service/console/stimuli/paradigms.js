// What is shown. Each paradigm has its `choices`, draws a still picture, and shows a trial frame by frame.
//
// `show` is a generator that draws one frame for each step, and yields the marker of what begins in it, if any.

import { surface } from "../plots/canvas.js";

export const REST = "rest";
export const DELETE = "delete";

// The same in both themes, since a model learns the response to this contrast.
const [BLACK, DIM, WHITE, CUE, BAR] = ["#000000", "#606060", "#ffffff", "#ffd34d", "#66cf9a"];
const SIDE = 6;
const SYMBOLS = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ_.,?!'-", "yes", "no", DELETE];
const LINES = Array.from({ length: 2 * SIDE }, (_, line) =>
  SYMBOLS.filter((_, place) => (line < SIDE ? Math.floor(place / SIDE) === line : place % SIDE === line - SIDE)),
);
const FLASH_S = 0.1;
const CALIBRATION_ROUNDS = 5;
const LEAST_CHANCE = 0.02;
const LIKELY = 0.3;
const ARROWS = { left: "←", right: "→", up: "↑", down: "↓" };

export function shuffled(items) {
  const keyed = items.map((item) => [Math.random(), item]);
  return keyed.sort(([one], [other]) => one - other).map(([, item]) => item);
}

/** Each choice and rest so many times, with every one in each round. */
const inRounds = (choices, repetitions) =>
  Array.from({ length: repetitions }, () => shuffled([...choices, REST])).flat();

function blank(canvas) {
  const { context, width, height } = surface(canvas);
  const fill = (ink, ...box) => ((context.fillStyle = ink), context.fillRect(...box));
  function write(ink, text, x, y, size, most) {
    Object.assign(context, {
      fillStyle: ink,
      font: `${size}px sans-serif`,
      textAlign: "center",
      textBaseline: "middle",
    });
    context.fillText(text, x, y, most);
  }
  fill(BLACK, 0, 0, width, height);
  return { fill, write, width, height };
}

/** SSVEP: squares whose brightness is a sine, sampled at each frame. So a frequency needn't divide the refresh rate. */
export class Lights {
  static recipe = "ssvep";
  static flashes = true;
  trialS = 4;

  /** `lights` has each choice's frequency in Hz, by its name. */
  constructor(lights) {
    this.lights = lights;
    // So that each light is where it was in the calibration.
    this.choices = Object.keys(lights).sort((one, other) => lights[one] - lights[other]);
  }

  check(frames) {
    const rateHz = 1000 / frames.periodMs;
    const fast = this.choices.find((name) => this.lights[name] >= 0.49 * rateHz);
    if (fast) throw new Error(`This display shows ${rateHz.toFixed(0)} frames a second, which is too few for ${fast}.`);
  }

  plan = (repetitions) => inRounds(this.choices, repetitions);

  prompt = (asked) => (asked === REST ? "Look at the cross." : asked ? `Look at ${asked}.` : "Look at a light.");

  draw(canvas, asked, evidence, seconds = null) {
    const { fill, write, width, height } = blank(canvas);
    const columns = Math.ceil(this.choices.length / 2);
    const size = Math.min(width / (2 * columns), height / 3.6);
    write(asked === REST ? CUE : DIM, "+", width / 2, height / 2, size / 2);
    this.choices.forEach((name, place) => {
      const x = (width * ((place % columns) + 0.5)) / columns - size / 2;
      const y = (place < columns ? 0.2 : 0.8) * height - size / 2;
      const light = seconds === null ? 0.1 : (1 + Math.sin(2 * Math.PI * this.lights[name] * seconds)) / 2;
      const level = Math.round(255 * light ** (1 / 2.2)); // A screen's light isn't in proportion to its values.
      if (name === asked) fill(CUE, x - size / 25, y - size / 25, size * 1.08, size * 1.08);
      fill(`rgb(${level} ${level} ${level})`, x, y, size, size);
      write(seconds === null ? WHITE : DIM, name, x + size / 2, y + size / 2, size / 6, size);
      fill(BAR, x, y + size * 1.07, size * (evidence[name] ?? 0), size / 16);
    });
  }

  *show(canvas, frames, asked, evidence) {
    const startMs = frames.timeMs;
    for (let seconds = 0; !asked || seconds < this.trialS; seconds = (frames.timeMs - startMs) / 1000) {
      this.draw(canvas, asked, evidence(), seconds);
      yield;
    }
  }
}

/** P300: the rows and columns of a grid light up in turn. */
export class Speller {
  static recipe = "p300";
  static flashes = true;
  choices = SYMBOLS;

  check() {}

  plan = (repetitions) => shuffled(SYMBOLS.slice(0, 26)).slice(0, repetitions);

  prompt = (asked) => `Count the flashes of ${asked || "the symbol that you want"}.`;

  draw(canvas, asked, _, lit = []) {
    const { write, width, height } = blank(canvas);
    const [across, down] = [Math.min(width / SIDE, height / 4), height / SIDE];
    SYMBOLS.forEach((symbol, place) => {
      const x = width / 2 + ((place % SIDE) - (SIDE - 1) / 2) * across;
      const ink = lit.includes(symbol) ? WHITE : symbol === asked ? CUE : DIM;
      const size = Math.min(across, down) * (symbol.length > 1 ? 0.3 : 0.55) * (ink === WHITE ? 1.3 : 1);
      write(ink, symbol, x, (Math.floor(place / SIDE) + 0.5) * down, size, across);
    });
  }

  *show(canvas, frames, asked, evidence) {
    const shown = [];
    let round = [];
    while (!asked || shown.length < CALIBRATION_ROUNDS * LINES.length) {
      if (!round.length && (asked || !shown.length)) {
        do round = shuffled(LINES);
        while (round.at(-1) === shown.at(-1));
      }
      const line = round.pop() ?? steered(shown.slice(-3), evidence());
      shown.push(line);
      for (const lit of [line, []]) {
        this.draw(canvas, "", {}, lit);
        yield lit.length ? `flash ${line.join(" ")}` : undefined;
        for (let count = frames.count(FLASH_S); count > 1; count--) yield;
      }
    }
  }
}

/** Likely symbols flash more often, but never so soon again that the response to them would shrink much. */
function steered(latest, evidence) {
  const resting = latest
    .slice(-2)
    .flat()
    .filter((symbol) => evidence[symbol] > LIKELY);
  const others = LINES.filter((line) => !latest.includes(line));
  const free = others.filter((line) => !line.some((symbol) => resting.includes(symbol)));
  const lines = free.length ? free : others;
  const weights = lines.map((line) => LEAST_CHANCE + Math.max(...line.map((symbol) => evidence[symbol] ?? 0)));
  let left = Math.random() * weights.reduce((sum, each) => sum + each);
  return lines.find((_, place) => (left -= weights[place]) < 0) ?? lines.at(-1);
}

/** Motor imagery: a cue, and a bar for each movement's evidence. Nothing flashes, so no frame matters. */
export class Imagery {
  static recipe = "motor-imagery";
  static flashes = false;
  trialS = 4;

  constructor(choices) {
    this.choices = choices;
  }

  check() {}

  plan = (repetitions) => inRounds(this.choices, repetitions);

  prompt = (asked) => (asked === REST ? "Relax." : asked ? `Imagine: ${asked}.` : "Imagine a movement.");

  draw(canvas, asked, evidence) {
    const { fill, write, width, height } = blank(canvas);
    const cue = asked && asked !== REST ? (Object.hasOwn(ARROWS, asked) ? ARROWS[asked] : asked) : "+";
    write(cue === "+" ? DIM : CUE, cue, width / 2, 0.25 * height, height / 4, width);
    const pitch = Math.min(width / this.choices.length, height / 2);
    this.choices.forEach((name, place) => {
      const x = width / 2 + (place - (this.choices.length - 1) / 2) * pitch;
      const [tall, share] = [0.35 * height, evidence[name] ?? 0];
      fill(DIM, x - pitch / 8, 0.5 * height, pitch / 4, tall);
      fill(BAR, x - pitch / 8, 0.5 * height + (1 - share) * tall, pitch / 4, share * tall);
      write(WHITE, name, x, 0.92 * height, height / 18, pitch);
    });
  }

  *show(canvas, frames, asked, evidence) {
    for (const startMs = frames.timeMs; !asked || frames.timeMs - startMs < 1000 * this.trialS;) {
      this.draw(canvas, asked, evidence());
      yield;
    }
  }
}

/** The paradigm that a model was trained for, or null if it makes no selections. */
export function paradigmOf(model) {
  if (!model?.recipe.selects) return null;
  if (model.recipe.epochs) return new Speller();
  const choices = model.classes.filter((name) => name !== model.rest);
  const stages = [model.recipe, ...model.recipe.branches].flatMap((each) => each.features);
  const frequencies = stages.find((each) => each.frequencies_hz)?.frequencies_hz;
  if (!frequencies) return new Imagery(choices);
  return new Lights(Object.fromEntries(choices.map((name, place) => [name, frequencies[place]])));
}
