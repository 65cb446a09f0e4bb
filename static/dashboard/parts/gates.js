import { fmt, h } from "../kit/index.js";
import { gateSentence } from "../kit/vocabulary.js";

/** Why a step declined, and what else happened, commonest first. With `href(gate)` each sentence is a link. */
export function gateList({ component, gates }, href) {
  return h("ul.reasons", Object.entries(gates).sort((a, b) => b[1] - a[1]).map(([gate, n]) => {
    const sentence = gateSentence(component, gate);
    return h("li", href ? h("a", { href: href(gate) }, sentence) : sentence, " ", h("span.muted", `(${n === 1 ? "once" : fmt.plural(n, "time")})`));
  }));
}
