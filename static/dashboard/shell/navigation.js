// Two levels of ARIA tabs. Each level is one Tab stop; arrows move within it, and Enter or Space opens.

import { fill, h } from "../kit/dom.js";
import { list } from "../kit/format.js";
import { access, layout, openTabs } from "../kit/layout.js";
import { linkTo } from "../kit/route.js";

function moveFocus(event) {
  const tabs = [...event.currentTarget.children];
  const at = tabs.indexOf(event.target);
  const to = { ArrowLeft: at - 1, ArrowRight: (at + 1) % tabs.length, Home: 0, End: -1 }[event.key];
  if (event.key === " ") event.target.click();
  else if (to === undefined) return;
  else {
    event.target.tabIndex = -1;
    tabs.at(to).tabIndex = 0;
    tabs.at(to).focus();
  }
  event.preventDefault();
}

function tablist(label, items) {
  const stop = items.find((item) => item.selected) ?? items[0];
  const tabs = items.map((item) => h("a", {
    id: item.id,
    role: "tab",
    href: item.href,
    tabindex: item === stop ? 0 : -1,
    "aria-selected": item.selected,
    "aria-controls": "tabpanel",
    "aria-disabled": item.href ? null : true,
    "aria-describedby": item.href ? null : "disabled-reason",
  }, item.title));
  return h("div", { role: "tablist", "aria-label": label, onkeydown: moveFocus }, tabs);
}

function groupList(current) {
  const items = Object.entries(layout.groups).flatMap(([group, title]) => {
    const first = openTabs().find((tab) => tab.group === group);
    return first ? { id: `group-${group}`, title, href: linkTo(first.id), selected: group === current?.group } : [];
  });
  return items.length > 0 && tablist("Sections", items);
}

function tabList(current) {
  const tabs = layout.tabs.filter((tab) => tab.group === current.group && access(tab) !== "hidden");
  const disabled = tabs.filter((tab) => access(tab) === "disabled").map((tab) => tab.title);
  const items = tabs.map((tab) => ({ id: `tab-${tab.id}`, title: tab.title, href: linkTo(tab.id), selected: tab === current }));
  const reason = `${list(disabled)} ${disabled.length > 1 ? "need" : "needs"} a hosted service: this proxy has no accounts to manage.`;
  return [tablist(layout.groups[current.group], items), disabled.length > 0 && h("p", { id: "disabled-reason" }, reason)];
}

/** `current` is undefined on a page that is no tab, such as the sign-in form. */
export function drawNavigation(current) {
  const focused = document.activeElement.closest("[role=tab]")?.id;
  const hasSiblings = current && current.group !== current.id;
  fill(document.getElementById("groups"), groupList(current));
  fill(document.getElementById("tabs"), hasSiblings && tabList(current)).hidden = !hasSiblings;
  if (focused) document.getElementById(focused)?.focus();
  if (!current) return;
  const panel = document.getElementById("tabpanel");
  panel.setAttribute("role", "tabpanel");
  panel.setAttribute("aria-labelledby", hasSiblings ? `tab-${current.id}` : `group-${current.group}`);
}
