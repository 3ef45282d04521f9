// A model's joints: each has one or two movements, and a class may join several with a plus.

export const AND = "+";

/** A model's gestures without rest, and without the combinations that it needn't be taught. */
export const gesturesOf = ({ classes, rest, recipe }) =>
  classes.filter((name) => name !== rest && !(recipe.joints && name.includes(AND)));

/** As a recipe has them, from rows of [name, first movement, second movement]. */
export const jointsOf = (rows) =>
  Object.fromEntries(
    rows
      .map((row) => row.map((text) => text.trim()))
      .filter(([name, ...movements]) => name && movements.some(Boolean))
      .map(([name, ...movements]) => [name, movements.filter(Boolean)]),
  );

/** Each movement with each of a later joint. */
export const pairsOf = (joints) =>
  Object.values(joints).flatMap((own, place, all) =>
    own.flatMap((one) => all.slice(place + 1).flatMap((others) => others.map((other) => one + AND + other))),
  );
