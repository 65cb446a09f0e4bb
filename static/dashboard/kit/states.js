// Loading, empty and failed: a blank space always says why it is blank.

import { ApiError } from "./api.js";
import { fill, h } from "./dom.js";
import { FILTERS, currentRoute, linkHere } from "./route.js";

const cleared = (keys) => Object.fromEntries(keys.map((key) => [key, ""]));

export const empty = (title, ...why) => h(".state", h("strong", title), why.length > 0 && h("p", why));

/** The empty state of anything that is computed from requests. */
export function noRequests(view) {
  if (!view.isNarrowed) return h(".state.awaiting", h("strong", "No requests yet"), h("p", "This fills in once an agent sends its first request through the proxy."));
  return empty("No requests match", "Nothing was recorded in this time range with these filters. ", h("a", { href: linkHere(cleared([...FILTERS, "from", "to"])) }, "Show everything"));
}

function failure(error, retry) {
  if (error.status === 401) return empty("You are signed out", h("a", { href: "" }, "Sign in again"));
  if (error.status === 403) return empty("You may not see this", error.message);
  const keys = Object.keys(currentRoute().params);
  if ([400, 422].includes(error.status) && keys.length) {
    return empty("This link cannot be shown", `${error.message}. `, h("a", { href: linkHere(cleared(keys)) }, "Open the tab afresh"));
  }
  return h(".state.failed", { role: "alert" }, h("strong", "This could not be loaded"), h("p", error.message), h("button", { type: "button", onclick: retry }, "Try again"));
}

const FOCUSABLE = "a[href], button, input, select, summary, [tabindex]";

/** Fills an element, and leaves the focus on the same control of the new content. */
function refill(element, content) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  fill(element, content);
  if (!focused) return;
  const controls = [...element.querySelectorAll(FOCUSABLE)].filter((control) => !control.disabled);
  const identity = (control) => [control.tagName, control.href, control.ariaLabel ?? control.textContent].join();
  const twin = controls.find((control) => identity(control) === identity(focused));
  (twin ?? controls.at(-1))?.focus({ preventScroll: true });
}

/** `element` shows what the async `render` returns: until then that it is loading, or why it failed. `draw` runs it again. */
export function part(view, render) {
  const element = h(".stack.part", h(".loading", { role: "status" }, "Loading…"));
  let latest = 0;

  function retry() {
    view.forget();
    draw();
  }

  async function draw() {
    const turn = ++latest;
    element.ariaBusy = true;
    let content;
    try {
      content = await render();
    } catch (error) {
      if (view.signal.aborted) return;
      if (!(error instanceof ApiError)) reportError(error);
      content = failure(error, retry);
    }
    if (turn !== latest) return;
    refill(element, content);
    element.ariaBusy = null;
  }

  /** Whether an unasked redraw would be wasted, or would pull something from under the viewer. */
  function shouldWait() {
    const selection = getSelection();
    // Whoever copies a command from an empty state is waiting for it to fill.
    const isSelected = !selection.isCollapsed && element.contains(selection.anchorNode) && !selection.anchorNode.parentElement.closest(".state");
    const isInUse = isSelected || element.querySelector(":focus-visible:not(.state *), :is(.chart, .linked):hover, :is(button, input)[aria-busy]");
    const isCovered = document.hidden || !element.checkVisibility() || document.querySelector("dialog[open]");
    return Boolean(isInUse || isCovered || element.ariaBusy);
  }

  view.onRefresh(({ routine }) => routine && element.querySelector(":scope > .awaiting") && !shouldWait() && draw());
  draw();
  return { element, draw, shouldWait };
}

/** A `part` that is drawn once, or until there is a first request. */
export const load = (view, render) => part(view, render).element;

/** A `part` that is drawn again on `view.refresh()`, and `routinely` every ten seconds while the window is live. */
export function live(view, render, { routinely = true } = {}) {
  const { element, draw, shouldWait } = part(view, render);
  view.onRefresh(({ routine }) => element.isConnected && (!routine || (routinely && !shouldWait())) && draw());
  return element;
}
