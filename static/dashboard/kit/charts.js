// Every plot on the page. Each shows its exact figures on hover, on touch and under the arrow keys.
//
// A chart takes `{label, rows, series, format, tick, x, title}`:
//   series  [{label, value(row), color, outlined}]; a color is 1 to 6, "good", "bad" or "muted"
//   format  a value's exact text; `tick` is its short text on the axis
//   x       a row's text on the axis, or ""; `title` is its text in the tooltip

import { fill, h, svg } from "./dom.js";
import * as fmt from "./format.js";

const MARGIN = { top: 10, right: 8, bottom: 24, left: 52 };
const LETTER_WIDTH = 6.5;
const DAY_MS = 86400e3;
const LABEL_STEPS_MS = [1, 5, 15, 60, 300, 900, 1800, 3600, 10800, 21600, 86400, 604800].map((seconds) => seconds * 1000);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const paint = (color) => ({ "--color": `var(--series-${color})` });
const colored = (series) => series.map((one, index) => ({ color: index + 1, ...one }));
const swatch = ({ color, outlined }) => h("span.swatch", { class: outlined && "outlined", style: paint(color) });

export const legend = (series) => h("ul.legend", colored(series).map((one) => h("li", swatch(one), one.label)));

/** Round values from near `low` to `high` or just above, zero among them. With `whole`, none is a fraction. */
export function ticksFor(low, high, whole = false) {
  const [from, to] = [Math.min(0, low), Math.max(0, high)];
  if (from === to) return [0, 1];
  const rough = Math.max((to - from) / 4, whole ? 1 : 0);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= rough);
  // A slight dip below zero does not get a whole step of the axis to itself.
  const first = Math.round(from / step);
  return Array.from({ length: Math.ceil(to / step) - first + 1 }, (_, index) => (first + index) * step);
}

const axisFor = (values, whole) => ({ low: Math.min(...values), ticks: ticksFor(Math.min(...values), Math.max(...values), whole) });

/**
 * The frame of any plot: its size, value axis and tooltip.
 *
 * `draw({left, right, top, bottom, y})` returns `{marks, points}`. A point is `{x, y, tip()}`; the one nearest to the
 * pointer shows its tip. A point without `y` stands for its whole column.
 */
export function plot({ label, ticks, tick, low = 0, height = 200 }, draw) {
  const floor = Math.min(low, ticks[0]);
  const canvas = svg("svg", { height, "aria-hidden": true });
  const cursor = h(".cursor", { hidden: true });
  const tooltip = h(".tooltip", { role: "status", hidden: true });
  const chart = h(".chart", { role: "group", "aria-label": `${label}. The arrow keys read its figures.`, tabindex: 0 }, cursor, canvas, tooltip);
  let points = [];
  let shown = -1;

  function show(index) {
    shown = index;
    const point = points[index];
    tooltip.hidden = cursor.hidden = !point;
    if (!point) return;
    fill(tooltip, point.tip());
    const beside = point.x > chart.clientWidth / 2 ? point.x - tooltip.offsetWidth - 12 : point.x + 12;
    tooltip.style.left = `${Math.max(0, Math.min(beside, chart.clientWidth - tooltip.offsetWidth))}px`;
    cursor.style.left = `${point.x}px`;
  }

  function track(event) {
    const box = canvas.getBoundingClientRect();
    const [x, y] = [event.clientX - box.left, event.clientY - box.top];
    const distances = points.map((point) => Math.hypot(point.x - x, (point.y ?? y) - y));
    show(distances.indexOf(Math.min(...distances)));
  }

  chart.addEventListener("pointermove", track);
  chart.addEventListener("pointerdown", track);
  chart.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && show(-1));
  chart.addEventListener("blur", () => show(-1));
  chart.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) show(Math.max(0, Math.min(points.length - 1, shown + step)));
  });

  new ResizeObserver(([{ contentRect }]) => {
    if (!contentRect.width) return;
    const area = { left: MARGIN.left, right: contentRect.width - MARGIN.right, top: MARGIN.top, bottom: height - MARGIN.bottom };
    const y = (value) => area.bottom - ((value - floor) / (ticks.at(-1) - floor)) * (area.bottom - area.top);
    const grid = ticks.map((value) => [
      svg("line.grid", { class: value === 0 && "zero", x1: area.left, x2: area.right, y1: y(value), y2: y(value) }),
      svg("text", { x: area.left - 8, y: y(value) + 4, "text-anchor": "end" }, tick(value)),
    ]);
    const drawn = draw({ ...area, y });
    points = drawn.points;
    fill(canvas, grid, drawn.marks);
  }).observe(chart);
  return chart;
}

/** A plot with one column for each row. */
function banded({ rows, series, format, tick = format, x, title = x, ...frame }, drawMarks) {
  const tip = (row) => [
    h("strong", title(row)),
    series.map((one) => h("div", swatch(one), h("span", one.label), h("b", format(one.value(row), row)))),
  ];
  const chart = plot({ ...frame, tick }, ({ left, right, bottom, y }) => {
    const band = (right - left) / rows.length;
    const centre = (index) => left + band * (index + 0.5);
    let free = 0;
    const labels = rows.map((row, index) => {
      const half = (LETTER_WIDTH * x(row).length) / 2;
      if (!half || centre(index) - half < free || centre(index) + half > right + MARGIN.right) return null;
      free = centre(index) + half + 12;
      return svg("text", { x: centre(index), y: bottom + 17, "text-anchor": "middle" }, x(row));
    });
    const points = rows.map((row, index) => ({ x: centre(index), tip: () => tip(row) }));
    return { marks: [drawMarks({ band, centre, y }), labels], points };
  });
  return h("div", chart, series.length > 1 && legend(series));
}

/** Lines. A row whose value is unknown is passed over. With `area`, the space down to zero is tinted. */
export function lineChart({ area, ...options }) {
  const { rows } = options;
  const series = colored(options.series);
  const values = rows.flatMap((row) => series.map((one) => one.value(row) ?? 0));
  return banded({ ...options, series, ...axisFor(values) }, ({ centre, y }) =>
    series.map((one) => {
      const known = rows.map((row, index) => [centre(index), one.value(row)]).filter(([, value]) => Number.isFinite(value));
      if (!known.length) return null;
      const line = known.map(([at, value]) => `${at},${y(value)}`).join(" ");
      const [start, end] = [known[0], known.at(-1)];
      return svg("g", { style: paint(one.color) },
        area && svg("polygon.area", { points: `${start[0]},${y(0)} ${line} ${end[0]},${y(0)}` }),
        svg("polyline.line", { points: line }),
        svg("circle.dot", { cx: end[0], cy: y(end[1]), r: 3 }));
    }));
}

/** Stacked columns; negative values hang below zero. With `share`, each column is scaled to 100%. `whole` is for counts. */
export function columnChart({ share, whole, ...options }) {
  const series = colored(options.series);
  const stacks = options.rows.map((row) => {
    const values = series.map((one) => one.value(row) ?? 0);
    const scale = share ? 100 / (sum(values) || 1) : 1;
    const ends = { above: 0, below: 0 };
    return values.map((value) => {
      const side = value < 0 ? "below" : "above";
      return [ends[side], (ends[side] += value * scale)];
    });
  });
  const ends = stacks.flat(2);
  const axis = share ? { ticks: [0, 25, 50, 75, 100], tick: (value) => `${value}%` } : axisFor(ends, whole);
  return banded({ ...options, ...axis, series }, ({ band, centre, y }) => {
    const width = Math.max(1, Math.min(40, band * 0.72));
    return stacks.map((stack, index) => stack.map(([from, to], layer) => from !== to && svg("rect.column", {
      class: series[layer].outlined && "outlined",
      style: paint(series[layer].color),
      x: centre(index) - width / 2,
      y: Math.min(y(from), y(to)),
      width,
      height: Math.abs(y(from) - y(to)),
    })));
  });
}

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** What to ask `series` for: buckets that suit a chart, on the viewer's clock. */
export const FOR_A_CHART = { bucket: "auto", tz: zone && zone !== "Etc/Unknown" ? zone : -new Date().getTimezoneOffset() };

/** The `rows`, `x` and `title` of a chart over time, from `{bucket_ms, buckets}`. A quiet bucket is just `{ts, until}`. */
export function overTime({ bucket_ms: width, buckets }) {
  const rows = [];
  for (const bucket of buckets) {
    // Where the clocks change, a gap is not a whole number of buckets.
    const from = rows.at(-1)?.until ?? bucket.ts;
    const quiet = Math.round((bucket.ts - from) / width);
    for (let n = 0; n < quiet; n++) rows.push({ ts: from + n * width, until: from + (n + 1) * width });
    rows.push(bucket);
  }
  const step = Math.max(width, LABEL_STEPS_MS.find((length) => length * 10 >= rows.length * width) ?? 0);
  const period = (ts, length) => Math.floor((ts - new Date(ts).getTimezoneOffset() * 60e3) / length);
  // The axis names the first bucket of each round period on the viewer's clock.
  function x({ ts }) {
    const starts = (length) => period(ts, length) !== period(ts - width, length);
    if (!starts(step)) return "";
    // After the clocks change, a quiet day may start an hour before midnight.
    if (starts(DAY_MS)) return fmt.day(width >= DAY_MS ? ts + DAY_MS / 2 : ts);
    return step < 60e3 ? fmt.clockSeconds(ts) : fmt.clock(ts);
  }
  const moment = width < 60e3 ? fmt.instant : fmt.dateTime;
  return { rows, x, title: (row) => `${moment(row.ts)} to ${moment(row.until)}` };
}

/** A series' `value` for one field of `overTime`'s rows: zero in a quiet bucket, and unknown where the server says so. */
export const summed = (field) => (row) => (field in row ? row[field] : 0);

/** Ranked horizontal bars, from `[{label, value, text, note, color, start}]`. `start` floats a bar, as in a waterfall. */
export function barList(items, max) {
  const ends = items.flatMap(({ start = 0, value }) => [start, start + value]);
  const low = Math.min(0, ...ends);
  const span = (max ?? Math.max(0, ...ends)) - low || 1;
  return h("ul.bars", items.map(({ label, value, text, note, color = 1, start = 0 }) => {
    const place = { left: `${(100 * (Math.min(start, start + value) - low)) / span}%`, width: `${(100 * Math.abs(value)) / span}%` };
    const bar = value !== 0 && h("span", { style: { ...paint(color), ...place } });
    return h("li", h("span", label), h(".track", bar), h("b", text), note && h("p.muted", note));
  }));
}

/** A small bar for a table's cell. */
export const meter = (value, max, color = "muted") =>
  h("span.meter", h("span", { style: { ...paint(color), width: `${(100 * Math.max(0, value)) / (max || 1)}%` } }));

/** One bar divided into its parts, from `[{label, value, text, color, outlined}]`. */
export function shareBar(parts) {
  const all = colored(parts);
  const total = sum(all.map((part) => part.value)) || 1;
  const segment = (part) => h("span", {
    class: part.outlined && "outlined",
    title: `${part.label}: ${part.text}`,
    style: { ...paint(part.color), "flex-grow": part.value / total },
  });
  const named = all.map((part) => ({ ...part, label: [part.label, h("b", part.text)] }));
  return h("div", h(".share", all.filter((part) => part.value > 0).map(segment)), legend(named));
}
