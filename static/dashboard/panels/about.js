import { h, linkTo, panel } from "../kit/index.js";
import { openTabs } from "../kit/layout.js";

export default function about(view) {
  const entry = (tab) => h("div", h("dt", h("a", { href: linkTo(tab.id) }, tab.title)), h("dd", tab.summary));
  return panel({ title: "About the other tabs" }, h("dl.guide", openTabs().filter((tab) => tab !== view.tab).map(entry)));
}
