// Draws the shell, and the view that the hash names.

import { loadRoster } from "./kit/accounts.js";
import { View, get } from "./kit/api.js";
import { fill } from "./kit/dom.js";
import { DRAWER_KEYS, formatHash } from "./kit/hash.js";
import { isDrawnByServer, viewer } from "./kit/layout.js";
import { currentRoute, omit } from "./kit/route.js";
import { empty, load } from "./kit/states.js";
import { inForce } from "./parts/in_force.js";
import { drawBanners } from "./shell/banners.js";
import { syncDrawer } from "./shell/drawer.js";
import { filterBar } from "./shell/filters.js";
import { drawHistory } from "./shell/history.js";
import { drawNavigation } from "./shell/navigation.js";
import { enterStep, scrollWhenLoaded } from "./shell/scroll.js";

const REFRESH_MS = 10_000;
const outlet = document.getElementById("view");

const withoutDrawer = ({ tab, params }) => formatHash({ tab, params: omit(params, DRAWER_KEYS) });

function drawView(route) {
  const { tab } = route;
  const view = new View(route);
  document.title = `${tab.title} · context-guru`;
  fill(document.getElementById("title"), tab.title);
  fill(document.getElementById("summary"), tab.summary);
  fill(outlet, tab.in_force.length > 0 && inForce(view), load(view, async () => (await import(`./views/${tab.id}.js`)).default(view)));
  const timer = setInterval(() => view.isLive && view.refresh({ routine: true }), REFRESH_MS);
  view.onEnd(() => clearInterval(timer));
  return view;
}

function followHash() {
  const showFilters = filterBar();
  let view;
  function follow() {
    const route = currentRoute();
    if (route.tab.url) return location.replace(route.tab.url + formatHash(route));
    const height = enterStep();
    history.replaceState(history.state, "", formatHash(route));
    // Opening or closing a drawer leaves the view beneath it as it is.
    if (!view || withoutDrawer(route) !== withoutDrawer(view)) {
      view?.end();
      view = drawView(route);
      drawNavigation(route.tab);
      showFilters(view);
      drawHistory(view);
      if (height) scrollWhenLoaded(view, height);
    }
    syncDrawer(route);
  }
  addEventListener("hashchange", follow);
  addEventListener("remembered", () => (view.params = currentRoute().params));
  follow();
}

/** On a page that Django drew, only the navigation and the drawer are ours. */
function framePage() {
  const { tab } = currentRoute();
  drawNavigation(tab);
  if (!tab) return;
  addEventListener("hashchange", () => syncDrawer(currentRoute()));
  syncDrawer(currentRoute());
}

async function start() {
  Object.assign(viewer, await get("whoami"));
  if (viewer.hosted && !viewer.authenticated) {
    if (!isDrawnByServer) fill(outlet, empty("You are signed out", "Sign in to see your dashboard."));
    return;
  }
  drawBanners();
  await loadRoster();
  if (isDrawnByServer) framePage();
  else followHash();
}

start().catch((error) => outlet.prepend(empty("The dashboard could not start", error.message)));
