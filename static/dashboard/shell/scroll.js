// Back returns to the same height. The browser would try before the view has loaded, and find the page too short.

const heights = new Map();
let entry;

/** Call it at each step in the history, before anything is drawn. Gives the height at which that step was left. */
export function enterStep() {
  history.scrollRestoration = "manual";
  heights.set(entry, scrollY);
  entry = history.state?.entry ?? Math.random();
  const height = heights.get(entry) ?? history.state?.height;
  history.replaceState({ entry }, "");
  return height;
}

export function scrollWhenLoaded(view, height) {
  if (view.signal.aborted) return;
  const isLoading = document.querySelector("#view [aria-busy]");
  // One frame more, in which charts take their size.
  requestAnimationFrame(() => (isLoading ? scrollWhenLoaded(view, height) : scrollTo(0, height)));
}

// The map is lost on a reload, and on the way to a page that Django draws.
addEventListener("beforeunload", () => entry && history.replaceState({ entry, height: scrollY }, ""));
