import { fmt, h } from "../kit/index.js";

const SHOWN = 2;

/** Why a step declined, and what else happened: commonest first, and all of them on hover. */
export function gateSummary(gates) {
  const all = Object.entries(gates).sort((a, b) => b[1] - a[1]).map(([gate, n]) => `${gate} ×${fmt.count(n)}`);
  const more = all.length > SHOWN ? `, and ${all.length - SHOWN} more` : "";
  return h("span.muted", { title: all.join("\n") }, fmt.words(all.slice(0, SHOWN).join(", ")), more);
}
