// What the plots share: the theme's colours, and a canvas with the screen's own pixels.

const MOST_DENSITY = 2;
const known = new Map();

/** A variable of the theme, as #rrggbb. */
export function colour(name) {
  const key = `${document.documentElement.dataset.theme} ${name}`;
  if (!known.has(key)) known.set(key, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim());
  return known.get(key);
}

export const rgb = (name) => [1, 3, 5].map((place) => parseInt(colour(name).slice(place, place + 2), 16));

/** The canvas's context and size, in pixels of which `density` make one of CSS. */
export function surface(canvas) {
  const density = Math.min(devicePixelRatio, MOST_DENSITY);
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((length) =>
    Math.max(Math.round(length * density), 1),
  );
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  return { context: canvas.getContext("2d", { alpha: false }), width, height, density };
}
