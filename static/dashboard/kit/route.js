// Where the viewer is, and links to elsewhere. The hash is the only state.

import { DRAWER_KEYS, formatHash, parseHash } from "./hash.js";
import { access, isDrawnByServer, layout, openTabs } from "./layout.js";

export const FILTERS = layout.filters.map((filter) => filter.name);
/** The place in a list. Other filters make another list, which starts at its top. */
const PAGE_KEYS = ["page", "before"];

export const pick = (params, names) => Object.fromEntries(Object.entries(params).filter(([key]) => names.includes(key)));
export const omit = (params, names) => Object.fromEntries(Object.entries(params).filter(([key]) => !names.includes(key)));

/** `{tab, params}`. `params` holds the filters, `from`, `to`, the drawer's key and any keys of the view's own. */
export function currentRoute() {
  const route = parseHash(location.hash, layout.tabs, (tab) => access(tab) === "open");
  return isDrawnByServer ? { ...route, tab: layout.tabs.find((tab) => tab.id === layout.page) } : route;
}

/** A link to a tab. The filters and the range go along. Undefined if this viewer has no such tab. */
export function linkTo(id, changes = {}) {
  const tab = openTabs().find((candidate) => candidate.id === id);
  if (!tab) return undefined;
  const params = { ...pick(currentRoute().params, [...FILTERS, "from", "to"]), ...changes };
  return `${tab.url || (isDrawnByServer ? layout.home : "")}${formatHash({ tab, params })}`;
}

/** A link to this tab with some keys changed: `linkHere({req: 9})` opens a drawer. An empty value removes its key. */
export function linkHere(changes) {
  const { tab, params } = currentRoute();
  const isSameList = Object.keys(omit(changes, DRAWER_KEYS)).length === 0;
  return formatHash({ tab, params: { ...omit(params, isSameList ? DRAWER_KEYS : [...DRAWER_KEYS, ...PAGE_KEYS]), ...changes } });
}

/** Changes keys, as a step in the history, and draws the view again. */
export const change = (changes) => location.assign(linkHere(changes));

/** Notes in the address what a view has already drawn, such as its sort, so that a copied link shows the same. */
export function remember(changes) {
  const { tab, params } = currentRoute();
  history.replaceState(history.state, "", formatHash({ tab, params: { ...params, ...changes } }));
  dispatchEvent(new Event("remembered"));
}
