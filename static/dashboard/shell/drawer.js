// The side sheet that a `req`, `diff` or `acct` key opens over any tab.

import { View } from "../kit/api.js";
import { fill, h } from "../kit/dom.js";
import { DRAWER_KEYS } from "../kit/hash.js";
import { isManager } from "../kit/layout.js";
import { change, pick } from "../kit/route.js";
import { load } from "../kit/states.js";

const DRAWERS = { req: ["request", "Request"], diff: ["session", "Session"], acct: ["account", "Account"] };

const title = h("h2", { id: "drawer-title" });
const body = h(".drawer-body", { tabindex: 0, autofocus: true });
const close = h("button", { type: "button", onclick: () => change({}) }, "Close");
const dialog = h("dialog.drawer", { "aria-labelledby": title.id, oncancel: () => change({}), onpointerdown }, h("header", title, close), body);
let view;

function onpointerdown(event) {
  if (event.target === dialog) change({});
}

export function syncDrawer({ tab, params }) {
  view?.end();
  const key = DRAWER_KEYS.find((name) => params[name]);
  if (!key) return dialog.close();
  const [module, noun] = DRAWERS[key];
  // A drawer shows the whole of its subject, whatever the filters hide. Only a manager's account scope applies.
  const opened = (view = new View({ tab, params: pick(params, isManager() ? ["tenant"] : []) }));
  fill(title, `${noun} `, h("span.muted", params[key]));
  fill(body, load(opened, async () => (await import(`../drawers/${module}.js`)).default(opened, params[key])));
  if (!dialog.isConnected) document.body.append(dialog);
  if (!dialog.open) dialog.showModal();
  body.focus();
}
