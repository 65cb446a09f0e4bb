import { fill, h } from "./dom.js";
import { compact, count } from "./format.js";
import { remember } from "./route.js";

const billedTokens = (row) => row.fresh_input + row.cache_read + row.cache_write + row.output_tokens;

/** A column for rows of totals. The provider's counts are there for every request; ours are not for imported ones. */
export const BILLED_TOKENS = {
  label: "Tokens",
  key: "tokens",
  value: billedTokens,
  format: (_, row) => compact(billedTokens(row)),
  hint: "As the provider billed them: input, cache and output",
};

const compare = (a, b) => (typeof a === "string" ? a.localeCompare(b) : a - b);

function sorted(rows, { key, value = (row) => row[key] }, dir) {
  const isUnknown = (row) => value(row) === null || value(row) === undefined;
  const known = rows.filter((row) => !isUnknown(row));
  known.sort((a, b) => compare(value(a), value(b)) * (dir === "asc" ? 1 : -1));
  return [...known, ...rows.filter(isUnknown)];
}

function followRowLink(event) {
  if (!event.target.closest("a, button, input, label") && getSelection().isCollapsed) event.currentTarget.querySelector("a").click();
}

/**
 * A table that scrolls within itself. On a phone, each row of a wide one is a card.
 *
 * A column is `{label, key, format, cell, value, numeric, hint}`, or false to leave it out. It shows `cell(row)`, else
 * `format(row[key], row)`; one with a `format` is numeric. With `href(row)` the first cell is a link, and so is the row.
 *
 * With `sort: {key, dir, onChange}`, each column that has a `key` sorts by `value(row)`, else `row[key]`. Give it only
 * when `rows` is the whole set: the top of one page is not the top.
 */
export function table({ label, columns: given, rows, href, sort }) {
  const columns = given.filter(Boolean);
  const classOf = (column) => ((column.numeric ?? column.format) ? "numeric" : undefined);
  const body = h("tbody");
  let order = { key: sort?.key, dir: sort?.dir ?? "desc" };

  function tableRow(row) {
    const cells = columns.map((column, index) => {
      const content = column.cell ? column.cell(row) : column.format ? column.format(row[column.key], row) : row[column.key];
      return h("td", { class: classOf(column), "data-label": typeof column.label === "string" && column.label }, href && index === 0 ? h("a", { href: href(row) }, content) : content);
    });
    return h("tr", href ? { class: "linked", onclick: followRowLink } : {}, cells);
  }

  function sortBy(column) {
    const first = classOf(column) ? "desc" : "asc";
    order = { key: column.key, dir: order.key !== column.key ? first : order.dir === "asc" ? "desc" : "asc" };
    draw();
    sort.onChange?.(order);
  }

  const headers = columns.map((column) => {
    const button = sort && column.key && h("button", { type: "button", onclick: () => sortBy(column) }, column.label);
    return h("th", { scope: "col", class: classOf(column), title: column.hint }, button || column.label);
  });

  function draw() {
    const active = sort && columns.find((column) => column.key && column.key === order.key);
    headers.forEach((header, index) => {
      header.ariaSort = columns[index] === active ? { asc: "ascending", desc: "descending" }[order.dir] : null;
    });
    fill(body, (active ? sorted(rows, active, order.dir) : rows).map(tableRow));
  }

  draw();
  return h(".table", { class: columns.length > 3 ? "cards" : "narrow", role: "group", "aria-label": label, tabindex: 0 }, h("table", h("thead", h("tr", headers)), body));
}

/** A table's `sort`, kept in the address. `name` tells several tables of one tab apart. */
export function rememberedSort(view, first, name = "") {
  const [sortKey, dirKey] = ["sort", "dir"].map((key) => (name ? `${name}-${key}` : key));
  const order = view.params[sortKey] ? { key: view.params[sortKey], dir: view.params[dirKey] === "asc" ? "asc" : "desc" } : first;
  return { ...order, onChange: ({ key, dir }) => remember({ [sortKey]: key, [dirKey]: dir === "asc" && dir }) };
}

/** A link to a table's whole filtered set, not just the rows on the screen. */
export const csvLink = (view, path, params) => h("a.button.small", { href: view.csvUrl(path, params), download: true }, "Export CSV");

/** The page of a list that the address names, as `{...answer, offset}`. A page past the end gives way to the last. */
export async function readPage(view, path, params, size) {
  const offset = /^[1-9]\d{0,8}$/.test(view.params.page) ? (view.params.page - 1) * size : 0;
  const answer = await view.get(path, { ...params, offset, limit: size });
  if (!offset || offset < answer.total) return { ...answer, offset };
  remember({ page: answer.total > size && Math.ceil(answer.total / size) });
  return readPage(view, path, params, size);
}

/** The pager of what `readPage` gave. It notes the page in the address, and calls `draw`. */
export function numberedPager({ offset, total }, size, draw) {
  const turnTo = (page) => () => {
    remember({ page: page > 1 && page });
    draw();
  };
  const [page, end] = [offset / size + 1, Math.min(offset + size, total)];
  return pager(`${count(offset + 1)} to ${count(end)} of ${count(total)}`, page > 1 && turnTo(page - 1), end < total && turnTo(page + 1));
}

/** Previous and next page. A side with no handler is disabled. */
export function pager(text, onPrevious, onNext) {
  const button = (label, onclick) => h("button.small", { type: "button", disabled: !onclick, onclick }, label);
  return h(".pager", h("span.muted", text), Boolean(onPrevious || onNext) && h(".row", button("Previous", onPrevious), button("Next", onNext)));
}
