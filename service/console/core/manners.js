// How the whole page treats the pointer and the focus.

/** The second click of a double one does nothing, since another button may have come under it. */
export function ignoreSecondClicks(root) {
  function onClick(event) {
    if (event.detail < 2 || !event.target.closest("button:not([data-always]), a")) return;
    event.preventDefault();
    event.stopPropagation();
  }
  root.addEventListener("click", onClick, true);
}

/** When what has the focus goes or is disabled, the nearest part around it that remains takes the focus. */
export function keepFocusNear(root) {
  let path = [];
  root.addEventListener("focusin", (event) => (path = event.composedPath()));
  new MutationObserver(() => {
    const [last, ...around] = path;
    if (!last || (last.isConnected && !last.disabled) || ![last, document.body].includes(document.activeElement))
      return;
    around.find((part) => part.isConnected && part.matches?.("[tabindex]"))?.focus({ preventScroll: true });
  }).observe(root, { subtree: true, childList: true, attributeFilter: ["disabled"] });
}
