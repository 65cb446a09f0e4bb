// One rewritten text, in four modes. The request drawer and the session view both draw this.

import { badge, fill, fmt, h, note, segmented } from "../kit/index.js";
import { diffLines, hunkHeader, markUnsureEnd, runsOf, sections, sharedEnds } from "./lines.js";

const MODES = { before: "Before", after: "After", inline: "Inline diff", split: "Side by side" };
// A longer run of changed lines shows only its ends, so that what replaced it is in sight.
const LONG_RUN = 16;
const RUN_END = 4;
// Laying rows out takes far longer than comparing them, and a session shows many diffs at once.
const FIRST_ROWS = 60;
const TAGS = { same: "span", removed: "del", added: "ins", uncompared: "span" };
const kindOfLine = (line) => (line.isUnsure ? "uncompared" : line.kind);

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
    if (!pair[0] || !pair[1] || pair[0] === pair[1] || pair.some((line) => line.isUnsure)) continue;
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
  return h(`.diff-line.${kindOfLine(line)}`, sides.map((side) => h("span.number", line[side])), h(`${TAGS[kindOfLine(line)]}.text`, text));
}

const oneSide = (side) => ({ items: (lines) => lines.filter((line) => line[side]), kind: kindOfLine, draw: (line) => row(line, side) });
const LAYOUTS = {
  before: oneSide("before"),
  after: oneSide("after"),
  inline: { items: (lines) => lines, kind: kindOfLine, draw: (line) => row(line, "before", "after"), hasHunks: true },
  split: {
    items: pairUp,
    kind: ([before, after]) => (before && after && before !== after ? "changed" : kindOfLine(before ?? after)),
    draw: ([before, after]) => h(".diff-pair", row(before, "before"), row(after, "after")),
    hasHunks: true,
  },
};

/** A marker that stands for some rows, and gives way to them when pressed. A row is a function that draws it. */
function folded(text, kind, rows) {
  function onclick({ currentTarget: button }) {
    button.closest(".diff-lines").focus({ preventScroll: true });
    button.replaceWith(h("div", rows.map((draw) => draw())));
  }
  return () => h(`button.diff-elided.${kind}`, { type: "button", title: "Show them", onclick }, `… ${text} …`);
}

function rowsOf({ elided, lines }, { items, kind: kindOf, draw, hasHunks }) {
  const later = (item) => () => draw(item);
  if (elided) return folded(fmt.plural(lines.length, "unchanged line"), "same", items(lines).map(later));
  const rows = runsOf(items(lines), kindOf).flatMap(([kind, run]) => {
    const all = run.map(later);
    if (all.length <= LONG_RUN) return all;
    const middle = all.slice(RUN_END, -RUN_END);
    return [...all.slice(0, RUN_END), folded(fmt.plural(middle.length, `more ${kind} line`), kind, middle), ...all.slice(-RUN_END)];
  });
  return hasHunks ? [() => h(".diff-hunk", hunkHeader(lines)), ...rows] : rows;
}

function drawRows(parts, layout) {
  const rows = parts.flatMap((section) => rowsOf(section, layout));
  if (rows.length > FIRST_ROWS + LONG_RUN) rows.push(folded("the rest of this diff", "rest", rows.splice(FIRST_ROWS)));
  return rows.map((draw) => draw());
}

/** Which sides of a truncated change lost their end: the longer, and any that reaches the cap. */
function cutSides(before, after, capBytes) {
  const sizes = [before, after].map((text) => new Blob([text]).size);
  const [isBeforeCut, isAfterCut] = sizes.map((size) => size === Math.max(...sizes) || size > capBytes - 4);
  return { isBeforeCut, isAfterCut };
}

function cutNote({ isBeforeCut, isAfterCut }, capBytes) {
  const which = isBeforeCut && isAfterCut ? "each text" : isBeforeCut ? "the original" : "the text that was sent";
  return note(`Only the first ${fmt.bytes(capBytes)} of ${which} is kept, and the rest is not shown. Lines marked ? may be from that rest, so they are not called added or removed. The token counts are of the whole texts.`);
}

/** `capBytes` is the most that is kept of a text. */
export function diffView({ path, before, after, before_tokens, after_tokens, components = [], truncated }, capBytes) {
  const lines = diffLines(before, after);
  const cut = truncated && cutSides(before, after, capBytes);
  if (cut) markUnsureEnd(lines, cut);
  markEdits(lines);
  const parts = sections(lines);
  const body = h(".diff-lines", { role: "group", "aria-label": `Text of ${path}`, tabindex: 0 });
  const draw = (mode) => fill(body, drawRows(parts, LAYOUTS[mode]));
  draw("inline");
  return h(".diff",
    h("header",
      h(".row", h("code", path), components.map((name) => badge(name)),
        before_tokens !== undefined && h("span.muted", `${fmt.count(before_tokens)} → ${fmt.plural(after_tokens, "token")}`)),
      segmented(`How to show ${path}`, MODES, "inline", draw)),
    cut && cutNote(cut, capBytes),
    body);
}
