// The time range: a pair, each side relative ("now-6h") or an instant.

import { fill, h } from "../kit/dom.js";
import { fullDateTime, span } from "../kit/format.js";
import { instantOf } from "../kit/hash.js";
import { change } from "../kit/route.js";

const QUICK = ["now-5m", "now-15m", "now-1h", "now-6h", "now-12h", "now-1d", "now-2d", "now-7d", "now-30d", ""];

/** How long ago a relative side is, in words. False for an instant. */
function ago(token) {
  const now = Date.now();
  return token.startsWith("now") && span(now - instantOf(token, now)).replace(/^1 day$/, "24 hours");
}

function describe({ from, to }) {
  const side = (token) => (ago(token) ? `${ago(token)} ago` : fullDateTime(instantOf(token)));
  if (to) return from ? `${side(from)} to ${side(to)}` : `Until ${side(to)}`;
  if (!from) return "All time";
  return ago(from) ? `Last ${ago(from).replace(/^1 /, "")}` : `Since ${side(from)}`;
}

function localInputValue(token) {
  const ms = instantOf(token);
  return ms === undefined ? "" : new Date(ms - new Date(ms).getTimezoneOffset() * 60e3).toISOString().slice(0, 16);
}

export function rangeControl() {
  const inputs = { from: h("input", { type: "datetime-local" }), to: h("input", { type: "datetime-local" }) };
  const summary = h("summary.button");
  const quick = QUICK.map((from) => h("button", { type: "button", onclick: () => apply({ from, to: "" }) }, describe({ from })));
  const form = h("form", { onsubmit, oninput: () => inputs.to.setCustomValidity("") },
    h("label.field", h("span", "From"), inputs.from),
    h("label.field", h("span", "To (empty for now)"), inputs.to),
    h("button.primary", "Apply"));
  const element = h("details.range", { onkeydown: (event) => event.key === "Escape" && close() }, summary, h(".popover", h(".quick", quick), form));

  function close() {
    element.open = false;
    summary.focus();
  }

  function apply(range) {
    close();
    update(range);
    change(range);
  }

  function onsubmit(event) {
    event.preventDefault();
    const [from, to] = [inputs.from, inputs.to].map((input) => input.value && new Date(input.value).getTime());
    if (from && to && to <= from) inputs.to.setCustomValidity("The end must be after the start.");
    if (form.reportValidity()) apply({ from: `${from}`, to: `${to}` });
  }

  addEventListener("pointerdown", (event) => {
    if (!element.contains(event.target)) element.open = false;
  });

  function update(params) {
    fill(summary, h("span.unseen", "Time range: "), describe(params));
    inputs.to.setCustomValidity("");
    for (const side of ["from", "to"]) inputs[side].value = localInputValue(params[side]);
    quick.forEach((button, index) => button.setAttribute("aria-pressed", !params.to && QUICK[index] === (params.from ?? "")));
  }

  return { element, update };
}
