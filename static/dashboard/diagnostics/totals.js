import { fmt, h, panel, saving, tile, tiles } from "../kit/index.js";
import { dollarsOf } from "./dollars.js";

const DRIFT_WORTH_FLAGGING = 5;

const group = (title, ...members) => h(".tile-group", h("h3", title), tiles(members));

export function totals(stats) {
  const usd = dollarsOf(stats);
  const tiers = stats.tier_costs;
  const drifts = Math.abs(tiers.drift_pct) > DRIFT_WORTH_FLAGGING;
  return panel({ title: "Every total" },
    group("Volume",
      tile("Requests", fmt.count(stats.requests)),
      tile("Sessions", fmt.count(stats.sessions)),
      tile("Tokens before", fmt.count(stats.tokens_before), "Message text, as the agent sent it"),
      tile("Tokens after", fmt.count(stats.tokens_after), "As the provider received it")),
    group("Tokens saved",
      tile("Unique", fmt.count(stats.saved_unique), "Each reduction counted once"),
      tile("Net of restores", fmt.count(stats.saved_adjusted), "Less what the model asked back for"),
      tile("Gross", fmt.count(stats.saved_gross), "Recounts re-sent history"),
      tile("Each reduction re-earned", stats.saved_unique ? fmt.times(stats.overcount_ratio) : "n/a", "Gross ÷ unique")),
    group("Amortization",
      tile("Replay realized", fmt.count(stats.replay_tokens), "Tokens kept out of later turns"),
      tile("Replay ceiling", fmt.count(stats.replay_projected_tokens), "Had each reduction lasted its whole session"),
      tile("Share of the ceiling", stats.replay_projected_tokens ? fmt.percent(stats.replay_realized_pct) : "n/a")),
    group("Money",
      tile("Without context-guru", fmt.usd(stats.without_usd)),
      tile("Spent", fmt.usd(stats.spent_usd), `${fmt.usd(stats.added_usd)} of it on our pings and model calls`),
      tile("Saved", saving(stats.total_saved_usd), "The difference"),
      tile("Removed by you", saving(stats.self_removed_usd), "Tools that you took out yourself. Not in Saved")),
    group("Addressable spend",
      tile("Input side", usd(tiers.addressable_usd), "All that a proxy can reduce"),
      tile("Saved, of the input side", fmt.percent(stats.addressable_saved_pct)),
      tile("Output side", usd(tiers.output_usd)),
      tile("The rest of Spent", usd(stats.added_usd + tiers.fees_usd), drifts ? `The parts are ${fmt.percent(tiers.drift_pct)} off the bill` : "Our pings and model calls, and search fees", drifts && "warning")),
    group("Tokens billed",
      tile("Fresh input", fmt.count(stats.fresh_input), usd(tiers.fresh_usd)),
      tile("Cache reads", fmt.count(stats.cache_read), usd(tiers.cache_read_usd)),
      tile("Cache writes", fmt.count(stats.cache_write), usd(tiers.cache_write_usd)),
      tile("Output", fmt.count(stats.output_tokens), usd(tiers.output_usd))),
    group("Latency",
      tile("Added by context-guru", fmt.duration(stats.cg_latency_ms_avg), `Mean; p95 is ${fmt.duration(stats.cg_latency_ms_p95)}`),
      tile("The provider", fmt.duration(stats.upstream_ms_avg), `Mean; p95 is ${fmt.duration(stats.upstream_ms_p95)}`)),
    group("Quality",
      tile("Restorations", fmt.count(stats.expands), `${fmt.percent(100 * stats.expand_rate)} of requests`),
      tile("Reverts", fmt.count(stats.reverts)),
      tile("Not made smaller", fmt.count(stats.passthroughs), "Requests")));
}
