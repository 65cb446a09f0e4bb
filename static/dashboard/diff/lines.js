// One longest common subsequence of two texts' lines. Every mode of the diff is drawn from it.

const CONTEXT = 3;
// 32 MB and about a tenth of a second. Beyond it, all between the common start and end counts as replaced.
const MAX_CELLS = 16e6;

const split = (text) => (text === "" ? [] : text.split("\n"));

/** Pairs of indexes, in order, at which `a` and `b` hold the same line. */
function commonLines(a, b) {
  // A line that the other side lacks can never match. Leaving those out makes most tables tiny.
  const ids = new Map(a.map((line, index) => [line, index]));
  const inB = new Set(b);
  const left = [...a.keys()].filter((index) => inB.has(a[index]));
  const right = [...b.keys()].filter((index) => ids.has(b[index]));
  if (left.length * right.length > MAX_CELLS) return [];

  const [x, y] = [left.map((index) => ids.get(a[index])), right.map((index) => ids.get(b[index]))];
  const width = y.length + 1;
  const lengths = new Uint16Array((x.length + 1) * width);
  for (let i = x.length - 1; i >= 0; i--) {
    for (let j = y.length - 1, at = i * width + j; j >= 0; j--, at--) {
      lengths[at] = x[i] === y[j] ? lengths[at + width + 1] + 1 : Math.max(lengths[at + width], lengths[at + 1]);
    }
  }
  const pairs = [];
  for (let i = 0, j = 0; i < x.length && j < y.length; ) {
    if (x[i] === y[j]) pairs.push([left[i++], right[j++]]);
    else if (lengths[(i + 1) * width + j] >= lengths[i * width + j + 1]) i++;
    else j++;
  }
  return pairs;
}

/** How many items two sequences share at their start, and then at their end. */
export function sharedEnds(a, b) {
  const most = Math.min(a.length, b.length);
  let [start, end] = [0, 0];
  while (start < most && a[start] === b[start]) start++;
  while (start + end < most && a.at(-1 - end) === b.at(-1 - end)) end++;
  return [start, end];
}

/** Every line of both texts as `{kind, text, before, after}`: "same", "removed" or "added", with its line numbers. */
export function diffLines(beforeText, afterText) {
  const [a, b] = [split(beforeText), split(afterText)];
  const [start, end] = sharedEnds(a, b);
  const lines = [];
  let [i, j] = [0, 0];
  const keep = () => lines.push({ kind: "same", text: a[i], before: ++i, after: ++j });
  function replaceUpTo(untilA, untilB) {
    while (i < untilA) lines.push({ kind: "removed", text: a[i], before: ++i });
    while (j < untilB) lines.push({ kind: "added", text: b[j], after: ++j });
  }

  while (i < start) keep();
  for (const [inA, inB] of commonLines(a.slice(start, a.length - end), b.slice(start, b.length - end))) {
    replaceUpTo(start + inA, start + inB);
    keep();
  }
  replaceUpTo(a.length - end, b.length - end);
  while (i < a.length) keep();
  return lines;
}

/**
 * Where one text was cut, the other's lines after the last shared one may well have been in its lost end.
 * This marks them `isUnsure`.
 */
export function markUnsureEnd(lines, { isBeforeCut, isAfterCut }) {
  const end = lines.slice(lines.findLastIndex((line) => line.kind === "same") + 1);
  for (const line of end) line.isUnsure = line.kind === "added" ? isBeforeCut : isAfterCut;
}

/** Neighbouring items for which `test` gives the same answer, as `[answer, items]`. */
export function runsOf(items, test) {
  const runs = [];
  items.forEach((item, index) => {
    const answer = test(item, index);
    if (runs.at(-1)?.[0] === answer) runs.at(-1)[1].push(item);
    else runs.push([answer, [item]]);
  });
  return runs;
}

/** The lines as alternating `{elided, lines}`: hunks, which keep a few lines around each change, and the rest. */
export function sections(lines) {
  const isFar = (_, index) => lines.slice(Math.max(0, index - CONTEXT), index + CONTEXT + 1).every((line) => line.kind === "same");
  return runsOf(lines, isFar).map(([elided, run]) => ({ elided, lines: run }));
}

/** `@@ -12,7 +12,4 @@` */
export function hunkHeader(lines) {
  const range = (side) => {
    const own = lines.filter((line) => line[side]);
    return `${own[0]?.[side] ?? 0},${own.length}`;
  };
  return `@@ -${range("before")} +${range("after")} @@`;
}
