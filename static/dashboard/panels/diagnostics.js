import { disclosure, load } from "../kit/index.js";

export default function diagnostics(view) {
  const heading = { title: "Detailed diagnostics", summary: "Plots, ratios, what safety costs, and live requests" };
  return disclosure(heading, () => load(view, async () => (await import("../diagnostics/index.js")).default(view)));
}
