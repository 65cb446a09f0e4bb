import { load } from "../kit/index.js";
import { layout } from "../kit/layout.js";

// Each panel loads, and fails, by itself. One that returns nothing takes no room.
export default function overview(view) {
  return layout.panels.map((name) => load(view, async () => (await import(`../panels/${name}.js`)).default(view)));
}
