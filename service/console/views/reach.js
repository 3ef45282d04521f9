// A target-reaching task on a field from -1 to 1. It knows only the times and movements that it is told.

export const TARGETS = 8;
export const RADIUS = 0.13;
export const DWELL_S = 0.6;
export const LIMIT_S = 15;
const PAUSE_S = 1;
const DISTANCES = [0.75, 0.45];

/** The completion rate, and the means over the targets that were reached. Each is NaN without any. */
export function scoreOf(results) {
  const reached = results.filter((result) => result.isReached);
  const mean = (key) => reached.reduce((sum, result) => sum + result[key], 0) / reached.length;
  return { completion: reached.length / results.length, seconds: mean("seconds"), efficiency: mean("efficiency") };
}

export class Reach {
  /** For each target that is over: `isReached`, its `seconds` without the dwell, `efficiency` and `overshoots`. */
  results = [];
  /** Whether a command may move the cursor. It may not between two targets. */
  isUnderWay = false;

  /** `directions` holds the [x, y] in which the wearer can move. */
  constructor(directions) {
    const diagonals = directions.flatMap(([x]) =>
      directions.filter(([, y]) => x && y).map(([, y]) => [x * Math.SQRT1_2, y * Math.SQRT1_2]),
    );
    const all = [...directions, ...diagonals];
    this.targets = Array.from({ length: TARGETS }, (_, number) => {
      const distance = DISTANCES[(number + Math.floor(number / all.length) * (1 - (all.length % 2))) % 2];
      return all[number % all.length].map((part) => part * distance);
    });
    this.#prepare();
  }

  get target() {
    return this.targets[this.results.length];
  }

  get isInside() {
    return this.isUnderWay && Math.hypot(this.target[0] - this.cursor[0], this.target[1] - this.cursor[1]) <= RADIUS;
  }

  /** Lets `seconds` pass, in which the cursor goes to `wanted`. */
  advance(seconds, wanted) {
    if (!this.target) return;
    this.seconds += seconds;
    if (!this.isUnderWay) {
      this.isUnderWay = this.seconds >= 0;
      return;
    }
    const wasInside = this.isInside;
    const next = wanted.map((part) => Math.min(Math.max(part, -1), 1));
    this.length += Math.hypot(next[0] - this.cursor[0], next[1] - this.cursor[1]);
    this.trail.push((this.cursor = next));
    this.dwelt = this.isInside && wasInside ? this.dwelt + seconds : 0;
    this.overshoots += wasInside && !this.isInside;
    const isReached = this.dwelt >= DWELL_S;
    if (isReached || this.seconds >= LIMIT_S) {
      const efficiency = Math.hypot(...this.cursor) / this.length;
      this.results.push({ isReached, seconds: this.seconds - this.dwelt, efficiency, overshoots: this.overshoots });
      this.#prepare();
    }
  }

  #prepare() {
    this.cursor = [0, 0];
    this.trail = [[0, 0]];
    this.seconds = -PAUSE_S;
    this.length = this.dwelt = this.overshoots = 0;
    this.isUnderWay = false;
  }
}
