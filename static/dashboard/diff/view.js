// One rewritten text, in four modes. The request drawer and the session view both draw this.

import { badge, fill, fmt, h, note, segmented } from "../kit/index.js";
import { diffLines, hunkHeader, runsOf, sections, sharedEnds } from "./lines.js";

const MODES = { before: "Before", after: "After", inline: "Inline diff", split: "Side by side" };
// A longer run of changed lines shows only its ends, so that what replaced it is in sight.
const LONG_RUN = 16;
const RUN_END = 4;
const TAGS = { same: "span", removed: "del", added: "ins" };

/** Rows of `[before, after]`: each removed line beside the line that took its place. */
function pairUp(lines) {
  return runsOf(lines, (line) => line.kind === "same").flatMap(([same, run]) => {
    if (same) return run.map((line) => [line, line]);
    const [removed, added] = ["removed", "added"].map((kind) => run.filter((line) => line.kind === kind));
    return Array.from({ length: Math.max(removed.length, added.length) }, (_, index) => [removed[index], added[index]]);
  });
}

/** Notes where a line differs from its replacement, if most of it stayed. */
function markEdits(lines) {
  for (const pair of pairUp(lines)) {
    if (!pair[0] || !pair[1] || pair[0] === pair[1]) continue;
    const letters = pair.map((line) => [...line.text]);
    const [start, end] = sharedEnds(...letters);
    if (2 * (start + end) < Math.min(letters[0].length, letters[1].length)) continue;
    pair.forEach((line, side) => {
      const cut = (from, to) => letters[side].slice(from, to).join("");
      line.parts = [cut(0, start), cut(start, letters[side].length - end), cut(letters[side].length - end)];
    });
  }
}

/** An escape code or a carriage return, which a step may well have removed, is drawn as its symbol. */
const visible = (text) => text.replace(/[^\P{Cc}\t\x7f-\x9f]/gu, (control) => String.fromCharCode(0x2400 + control.charCodeAt(0)));

function row(line, ...sides) {
  if (!line) return h(".blank");
  const [start, edit, end] = (line.parts ?? [line.text]).map(visible);
  const text = [start, edit && h("mark", edit), end];
  return h(`.diff-line.${line.kind}`, sides.map((side) => h("span.number", line[side])), h(`${TAGS[line.kind]}.text`, text));
}

const oneSide = (side) => ({ items: (lines) => lines.filter((line) => line[side]), kind: (line) => line.kind, draw: (line) => row(line, side) });
const LAYOUTS = {
  before: oneSide("before"),
  after: oneSide("after"),
  inline: { items: (lines) => lines, kind: (line) => line.kind, draw: (line) => row(line, "before", "after"), hasHunks: true },
  split: {
    items: pairUp,
    kind: ([before, after]) => (before && after && before !== after ? "changed" : (before ?? after).kind),
    draw: ([before, after]) => h(".diff-pair", row(before, "before"), row(after, "after")),
    hasHunks: true,
  },
};

/** A marker that stands for some rows, and gives way to them when pressed. */
function folded(items, kind, draw) {
  function onclick({ currentTarget: button }) {
    button.parentElement.focus({ preventScroll: true });
    button.replaceWith(h("div", items.map(draw)));
  }
  const text = fmt.plural(items.length, kind === "same" ? "unchanged line" : `more ${kind} line`);
  return h(`button.diff-elided.${kind}`, { type: "button", title: "Show them", onclick }, `… ${text} …`);
}

function drawSection({ elided, lines }, { items, kind: kindOf, draw, hasHunks }) {
  if (elided) return folded(items(lines), "same", draw);
  const runs = runsOf(items(lines), kindOf).map(([kind, run]) => (run.length <= LONG_RUN
    ? run.map(draw)
    : [run.slice(0, RUN_END).map(draw), folded(run.slice(RUN_END, -RUN_END), kind, draw), run.slice(-RUN_END).map(draw)]));
  return [hasHunks && h(".diff-hunk", hunkHeader(lines)), runs];
}

/** `capBytes` is the most that is stored of a text. */
export function diffView({ path, before, after, before_tokens, after_tokens, components = [], truncated }, capBytes) {
  const lines = diffLines(before, after);
  markEdits(lines);
  const parts = sections(lines);
  const body = h(".diff-lines", { role: "group", "aria-label": `Text of ${path}`, tabindex: 0 });
  const draw = (mode) => fill(body, parts.map((section) => drawSection(section, LAYOUTS[mode])));
  draw("inline");
  return h(".diff",
    h("header",
      h(".row", h("code", path), components.map((name) => badge(name)),
        before_tokens !== undefined && h("span.muted", `${fmt.count(before_tokens)} → ${fmt.plural(after_tokens, "token")}`)),
      segmented(`How to show ${path}`, MODES, "inline", draw)),
    body,
    truncated && note(`Only the first ${fmt.bytes(capBytes)} of a text is stored, so the end of this diff may show changes that were never made.`));
}
