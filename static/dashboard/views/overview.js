import { load } from "../kit/index.js";
import { layout } from "../kit/layout.js";

// Each panel loads, and fails, by itself. One that returns nothing takes no room.
export default function overview(view) {
  // The server answers the headline before it is asked for anything slower.
  const totals = view.totals().catch(() => {});
  return layout.panels.map((name) => load(view, async () => {
    const [panel] = await Promise.all([import(`../panels/${name}.js`), totals]);
    return panel.default(view);
  }));
}
