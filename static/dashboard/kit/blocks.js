// What a view is built from. A `tone` is "good", "bad", "warning", "info" or nothing.

import { fill, h } from "./dom.js";
import { usd, usdExact } from "./format.js";
import { currentRoute, remember } from "./route.js";

/** A titled card. `actions` go at the right of its title. */
export function panel({ title, summary, actions, level = 2 }, ...body) {
  const heading = h("div", h(`h${level}`, title), summary && h("p.muted", summary));
  return h("section.panel", h("header", heading, actions && h(".row", actions)), body);
}

/** Side by side where there is room. */
export const columns = (...children) => h(".columns", children);

export const tiles = (...children) => h("dl.tiles", children);

export const tile = (label, value, note, tone) =>
  h(".tile", h("dt", label), h("dd.figure", { class: tone }, value), note && h("dd.muted", note));

/** Labelled values, from `[label, value]` pairs. A pair that is false, or has no value, is left out. */
export function facts(...pairs) {
  const given = pairs.filter((pair) => pair && pair[1] !== "" && pair[1] !== null && pair[1] !== undefined);
  return h("dl.facts", given.map(([label, value]) => h("div", h("dt", label), h("dd", value))));
}

export const badge = (text, tone, title) => h("span.badge", { class: tone, title }, text);

const BASES = {
  measured: ["Measured", "good", "Compared with sessions that were left alone."],
  estimated: ["Estimated", "info", "The provider's bill, against a model of what it would have been."],
  upper_bound: ["Upper bound", "warning", "The most it can have saved. The true figure may be lower."],
};

/** How sure a saving is: "measured", "estimated" or "upper_bound". */
export const basisBadge = (basis) => badge(...BASES[basis]);

export const notice = (tone, ...text) => h("p.notice", { class: tone }, text);
export const note = (...text) => h("p.note", text);

/** A sentence of the server's, in which backticks mark a command. */
export const prose = (text) => text.split("`").map((piece, index) => (index % 2 ? h("code", piece) : piece));

export const toneOf = (saved) => (saved >= 0.00005 ? "good" : saved <= -0.00005 ? "bad" : "muted");

/** Dollars saved: green for a saving, red for a loss. */
export const saving = (value) => h("span", { class: toneOf(value) }, usd(value));

/** The same to four places, for one request. */
export const exactSaving = (value) => h("span", { class: toneOf(value) }, usdExact(value));

/** A name of any length, cut to fit, and whole on hover. */
export const clipped = (text) => h("span.clipped", { title: text }, text);

/** A session's id. A UUID is known by its first part. */
export const sessionName = (id) => h("span.clipped", { title: id }, /^[\da-f]{8}-[\da-f-]{27}$/.test(id) ? id.slice(0, 8) : id || "No session id");

/** A command or a snippet, with a button that copies it. */
export function copyable(text) {
  const code = h("code", text);
  async function copy({ currentTarget: button }) {
    getSelection().selectAllChildren(code);
    // There is no clipboard on plain HTTP away from localhost; the text is then left selected.
    if (!navigator.clipboard) return;
    await navigator.clipboard.writeText(text);
    getSelection().removeAllRanges();
    fill(button, "Copied");
    setTimeout(() => fill(button, "Copy"), 1500);
  }
  return h(".copyable", code, h("button.small", { type: "button", onclick: copy }, "Copy"));
}

const opened = () => currentRoute().params.open?.split(".") ?? [];

/** A closed section whose `render` runs when it is first opened. The address says which are open. */
export function disclosure({ title, summary, key = title }, render) {
  const body = h(".stack");
  const name = key.toLowerCase().replace(/[^\p{L}\d]+/gu, "-");
  const details = h("details.disclosure", { open: opened().includes(name) }, h("summary", h("strong", title), summary && h("span.muted", summary)), body);
  function sync() {
    const others = opened().filter((each) => each !== name);
    if (details.isConnected) remember({ open: (details.open ? [...others, name] : others).join(".") });
    if (details.open && !body.hasChildNodes()) fill(body, render());
  }
  details.addEventListener("toggle", sync);
  sync();
  return details;
}

/** One of a few choices, as joined buttons. `options` maps a value to its label. */
export function segmented(label, options, value, onChange) {
  const buttons = Object.entries(options).map(([option, text]) => {
    function onclick({ currentTarget }) {
      for (const button of buttons) button.setAttribute("aria-pressed", button === currentTarget);
      onChange(option);
    }
    return h("button", { type: "button", "aria-pressed": option === value, onclick }, text);
  });
  return h(".segmented", { role: "group", "aria-label": label }, buttons);
}

/** A labelled `<select>`. `options` is a list of `[value, label]`. */
export function select(label, options, value, onChange) {
  const choices = options.map(([option, text]) => h("option", { value: option, selected: option === value }, text));
  return h("label.field", h("span", label), h("select", { onchange: (event) => onChange(event.target.value) }, choices));
}

export const checkbox = (label, checked, onChange) =>
  h("label.check", h("input", { type: "checkbox", checked, onchange: (event) => onChange(event.target.checked) }), label);
