// The filter bar. Its controls are built once and then updated, so that they keep the focus while a view reloads.

import { scopes } from "../kit/accounts.js";
import { fill, h } from "../kit/dom.js";
import { isLead, isManager, isTeamView, layout } from "../kit/layout.js";
import { change } from "../kit/route.js";
import { valueLabel } from "../kit/vocabulary.js";
import { rangeControl } from "./range.js";

const dimensions = layout.filters.filter(({ name }) => name !== "tenant");
const option = (value, label) => h("option", { value }, label);
const onchange = (name) => (event) => change({ [name]: event.target.value.trim() });

function scopeSelector() {
  // A manager starts from all accounts, and a lead from their own.
  const options = scopes().map(([value, label]) => option(isManager() && value === "*" ? "" : value, label));
  return h("select", { "aria-label": "Account", onchange: onchange("tenant") }, options);
}

function scopeIn(params) {
  if (isManager()) return params.tenant === "*" ? "" : (params.tenant ?? "");
  return isTeamView(params) ? (params.tenant ?? "*") : "me";
}

function chips(params) {
  const active = dimensions.filter(({ name }) => params[name]);
  const chip = ({ name, label }) => h("button.chip", { type: "button", title: "Remove this filter", onclick: () => change({ [name]: "" }) },
    h("span.muted", `${label}: `), h("span.clipped", valueLabel(name, params[name])), h("span.unseen", ", remove"));
  const clear = () => change(Object.fromEntries(active.map(({ name }) => [name, ""])));
  return [active.map(chip), active.length > 1 && h("button.quiet.small", { type: "button", onclick: clear }, "Clear all")];
}

/** Builds the bar, and returns the function that shows a view's filters in it. */
export function filterBar() {
  const [toolbar, bar] = ["toolbar", "filters"].map((id) => document.getElementById(id));
  const inBar = dimensions.filter((dimension) => dimension.in_bar && (dimension.name !== "team" || isManager()));
  const controls = new Map(inBar.map(({ name, facet }) => [
    name,
    h(facet ? "select" : "input", { name, onchange: onchange(name), type: !facet && "search" }),
  ]));
  const fields = h(".filter-fields", { id: "filter-fields", hidden: true }, inBar.map(({ name, label }) => h("label.field", h("span", label), controls.get(name))));
  const toggle = h("button", { type: "button", "aria-expanded": false, "aria-controls": fields.id, onclick: toggleFields }, "Filters");
  const range = rangeControl();
  const scope = (isManager() || isLead()) && scopeSelector();
  const chipRow = h(".row.chips");
  let shown;

  function drawControls(params, facets) {
    for (const [name, control] of controls) {
      if (control instanceof HTMLSelectElement) {
        const values = new Set([...(facets[name] ?? []), params[name]].filter(Boolean));
        fill(control, option("", "Any"), [...values].map((value) => option(value, valueLabel(name, value))));
      }
      control.value = params[name] ?? "";
    }
  }

  // Facets cost a query each, so they are asked for only while they can be seen.
  async function loadFacets(view) {
    if (fields.hidden) return;
    // The view itself reports a server that is failing.
    const facets = await view.get("facets").catch(() => ({}));
    if (view === shown) drawControls(view.params, facets);
  }

  function toggleFields() {
    fields.hidden = !fields.hidden;
    toggle.setAttribute("aria-expanded", !fields.hidden);
    loadFacets(shown);
  }

  fill(toolbar, scope, range.element, toggle);
  fill(bar, fields, chipRow);

  return (view) => {
    shown = view;
    toolbar.hidden = bar.hidden = !view.tab.filtered;
    if (bar.hidden) return;
    range.update(view.params);
    if (scope) scope.value = scopeIn(view.params);
    fill(chipRow, chips(view.params));
    drawControls(view.params, {});
    loadFacets(view);
  };
}
