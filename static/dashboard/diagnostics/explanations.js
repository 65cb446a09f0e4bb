// The panels that say where a figure comes from, and what stands against it.

import { barList, facts, fmt, h, linkTo, note, panel, saving, tile, tiles } from "../kit/index.js";
import { CACHE_OUTCOMES, REASONS, explain } from "../kit/vocabulary.js";
import { dollarsOf } from "./dollars.js";

export function ratios({ denominators }) {
  const bar = (ratio) => ({
    label: ratio.label,
    value: ratio.available ? ratio.percent : 0,
    text: ratio.available ? fmt.percent(ratio.percent) : "n/a",
    note: [ratio.available && `${fmt.count(ratio.numerator)} of ${fmt.count(ratio.denominator)} tokens. `, ratio.description],
  });
  return panel({ title: "Four ways to count tokens saved", summary: "All are true. Each names what it divides by." }, barList(denominators.map(bar), 100));
}

/** One walk, between the headline's own two figures. */
export function waterfall(stats) {
  const total = (label, value, color, note) => ({ label: h("strong", label), value, color, note, text: fmt.usd(value) });
  let position = stats.without_usd;
  const steps = stats.waterfall.filter((step) => !step.total && step.delta_usd && step.key !== "self_removed").map(({ label, delta_usd: value, description }) => {
    const start = position;
    position += value;
    return { label, note: description, start, value, color: value < 0 ? "good" : "bad", text: `${value > 0 ? "+" : ""}${fmt.usd(value)}` };
  });
  return panel({ title: "From the bill without context-guru to yours", summary: "A minus lowers the bill and a plus raises it. A step of zero is left out." }, barList([
    total("Without context-guru", stats.without_usd, "muted", "What the same requests would have cost."),
    ...steps,
    total("Spent", stats.spent_usd, "muted", "The provider's bill, with our pings and model calls."),
    { ...total("Saved", stats.total_saved_usd, stats.total_saved_usd < 0 ? "bad" : "good", "The difference."), start: stats.spent_usd },
  ]));
}

const requestsLink = (label, filters) => h("a", { href: linkTo("requests", filters) }, label);

function shares(counts, vocabulary, describe) {
  const entries = Object.entries(counts).filter(([, n]) => n > 0).sort((a, b) => b[1] - a[1]);
  const total = entries.reduce((sum, [, n]) => sum + n, 0);
  return barList(entries.map(([key, value]) => {
    const [label, meaning] = explain(vocabulary, key);
    return { value, text: fmt.count(value), note: meaning, ...describe(key, label) };
  }), total);
}

export function cacheOutcomes(stats) {
  const usd = dollarsOf(stats);
  const colors = { hit: "good", ttl_expiry: 3, prefix_change: "bad" };
  return panel({ title: "Why the cache missed", summary: "Requests, by what the provider's cache did. Choose an outcome to see them." },
    shares(stats.cache_miss, CACHE_OUTCOMES, (cache, label) => ({ label: requestsLink(label, { cache }), color: colors[cache] ?? "muted" })),
    note(h("strong", `Prefix-change exposure: ${usd(stats.prefix_change_cost_all_usd)}. `),
      `That is the bill for ${fmt.plural(stats.prefix_change_requests, "turn")} whose cached prompt had changed. Those that came right after an edit of ours: ${usd(stats.prefix_change_cost_usd)}. `,
      "Agents change their own prompts too, so this is a correlation, and no saving is reduced by it. Rewrites that context-guru is known to have forced are already taken off."));
}

export function reasons({ uncompressed, requests, passthroughs, observed_requests: observed }) {
  // An observed request is stored as bypassed, and told apart by its mode.
  const counts = { compacted: requests - passthroughs, ...uncompressed, bypassed: (uncompressed.bypassed ?? 0) - observed, observed };
  const filters = (reason) => ({ observed: { mode: "observe" }, bypassed: observed > 0 && { reason, mode: "sync" } })[reason] || { reason };
  return panel({ title: "Why a request was not made smaller", summary: "Choose a reason to see its requests." },
    shares(counts, REASONS, (reason, label) => ({ label: requestsLink(label, filters(reason)), color: reason === "compacted" ? "good" : "muted" })));
}

export function prefixSplit(stats) {
  return panel({ title: "Prefix split", summary: "Lets the stable half of a system prompt stay cached when its tail changes." },
    facts(
      ["Requests it ran on", fmt.count(stats.split_requests)],
      ["The tail had moved", fmt.count(stats.split_tail_moved)],
      ["Served from the cache", fmt.count(stats.split_credited)],
      ["Saved by the split", saving(stats.cachesplit_saved_usd)]));
}

export function safetyCost(stats) {
  const usd = dollarsOf(stats);
  const cost = stats.safety_cost;
  const frozen = cost.priced ? `Read for ${fmt.usd(cost.frozen_read_usd)}; rewriting them would have cost ${fmt.usd(cost.frozen_write_risk_usd)} more` : "Unpriced";
  return panel({ title: "What our own safety mechanisms cost", summary: "Every dollar of these costs is already taken off the saving." },
    tiles(
      tile("Frozen for cache safety", `${fmt.compact(cost.frozen_tokens)} tokens`, frozen),
      tile("Restored after offload", `${fmt.compact(cost.restored_tokens)} tokens`, `The model asked back ${fmt.plural(stats.expands, "time")}, for ${usd(stats.recovery_usd)}`),
      tile("Reverted runs", fmt.count(cost.reverted_runs), "Edits undone because they failed or made things larger")),
    tiles(
      tile("Recovery markers", usd(stats.marker_usd), `And ${usd(stats.expand_tool_usd)} for the tool that redeems them`),
      tile("Cache rewrites we forced", usd(stats.rewrite_usd), "The price of masking old results"),
      tile("Our own model calls", fmt.usd(stats.cg_llm_cost_usd), `And ${fmt.duration(stats.cg_latency_ms_avg)} added to the mean request`)));
}
