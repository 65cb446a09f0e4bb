// The first screen: what was saved, by what, and how sure that is.

import { badge, basisBadge, copyable, empty, fill, fmt, h, linkHere, linkTo, live, noRequests, note, notice, panel, saving, shareBar, toneOf, viewer } from "../kit/index.js";
import { nextInBrief } from "./next.js";

const LEVERS = {
  cache: ["Cache strategy", "keepalive", "Keeps the cache warm through pauses. Whether to keep it on is a forecast, in its tab."],
  preset: ["Your preset", "components", "Makes tool output smaller. Net of what that costs."],
  tools: ["Tools and skills filter", "tools", "Stops sending the tools and skills that you switched off."],
};

const link = (tab, text, changes) => (tab && linkTo(tab) ? h("a", { href: linkTo(tab, changes) }, text) : text);

function lever({ key, label, description, usd, tokens, basis }, stats) {
  const [title, tab, meaning] = LEVERS[key] ?? [label, null, description];
  const counted = { cache: " kept warm", preset: ` gross, ${fmt.compact(stats.saved_unique)} unique`, tools: " not sent" }[key];
  const figures = [tokens !== null && `${fmt.compact(tokens)} tokens${counted}`, usd !== null && `against ${fmt.usd(stats.spent_usd)} spent`];
  const earlier = key === "preset" && stats.compact_window_saved_usd;
  const idle = key === "preset" ? !tokens && !earlier && link(tab, "Why nothing was removed") : !usd && !tokens && "Nothing yet";
  return h("li",
    h(".row", h("h3", link(tab, title)), basisBadge(basis)),
    h("span.amount", saving(usd)),
    h("p", meaning, Boolean(earlier) && [h("br"), "Earlier compaction is an estimated ", saving(earlier), " of it, net of summaries and of reading again."]),
    h("p", idle || figures.map((figure) => figure && h("span", figure))));
}

function headline(stats, basis, next) {
  const { total_saved_usd: saved, spent_usd: spent, without_usd: without } = stats;
  const isLoss = toneOf(saved) === "bad";
  const share = fmt.percent(Math.abs(stats.total_saved_pct));
  const verdict = { good: `${share} off the bill. `, bad: `It made the bill ${share} larger. `, muted: spent ? "The bill is unchanged. " : "Nothing was billed. " }[toneOf(saved)];
  const parts = isLoss
    ? [{ label: "Bill without it", value: without, text: fmt.usd(without), color: "muted" }, { label: "Added", value: -saved, text: fmt.usd(-saved), color: "bad" }]
    : [{ label: "Spent", value: spent, text: fmt.usd(spent), color: "muted" }, { label: "Saved", value: saved, text: fmt.usd(saved), color: "good" }];
  return h(".headline",
    h(".row", h("span.amount", saving(saved)), basis, stats.subscription_requests > 0 && badge("API-equivalent")),
    h("p", h("strong", verdict), `You spent ${fmt.usd(spent)}; without context-guru it would have been about ${fmt.usd(without)}.`),
    shareBar(parts),
    next);
}

const unpricedHeadline = () => h(".headline",
  h("span.amount.muted", "Unknown"),
  h("p", "None of these requests could be priced: the provider reported no usage, or the model has no known price. Prices can be given in ", h("code", "MODEL_PRICES"), "."));

function caveats(stats, proof) {
  const some = (n) => (n === stats.requests ? "These requests" : `${fmt.count(n)} of ${fmt.plural(stats.requests, "request")}`);
  return h(".stack.tight.caveats",
    stats.unpriced_requests > 0 && note(h("strong", "Partial. "), `${some(stats.unpriced_requests)} could not be priced, and no dollar figure here includes them. `, link("usage", "See which models", { dim: "model" }), "."),
    stats.subscription_requests > 0 && note(h("strong", "API-equivalent. "), `${some(stats.subscription_requests)} ran on a subscription, whose fee does not change. Their dollars are what the same tokens cost on the API; what you save is quota.`),
    stats.imported_requests > 0 && note(h("strong", "Imported. "), `${some(stats.imported_requests)} came from the agent's own transcripts and never passed through the proxy, so they count as spend and saved nothing.`),
    note(h("strong", "How sure is this? "), "What you spent is priced from the provider's own token counts. What you would have spent is modelled on the same requests, and assumes that the agent would have taken the same steps. The provider's own cache discount is not counted as a saving.", proof));
}

function observed(stats) {
  return notice("warning", h("strong", "Observed only. "),
    `${fmt.plural(stats.observed_requests, "request")} went out unchanged. The preset would have removed ${fmt.compact(stats.potential_saved_tokens)} tokens from them, worth about ${fmt.usd(stats.potential_saved_usd)}. That is not counted below.`);
}

const FAILURES = {
  401: "The provider refused the agent's key or login.",
  403: "The provider does not allow this key to make them.",
  404: "The upstream knows no such model or path.",
  429: "A rate limit or a quota was reached.",
  502: "The upstream could not be reached.",
};

// One or two failures are retried by the agent, and are no news.
function failures({ failing, requests }) {
  if (!failing || failing.requests < Math.min(3, requests)) return null;
  const which = failing.requests === requests ? "Every request" : `The last ${fmt.plural(failing.requests, "request")}`;
  return notice("bad", h("strong", `${which} failed. `), `The newest got HTTP ${failing.status}. `, FAILURES[failing.status], " ", h("a", { href: linkHere({ req: failing.id }) }, "Open it"), ".");
}

function firstRun() {
  const state = empty("No requests yet", "Point an agent at the proxy. Its cost, and what context-guru saved, appear here with its first reply.");
  const commands = [`ANTHROPIC_BASE_URL=${location.origin}/anthropic ENABLE_TOOL_SEARCH=true claude`, `codex -c 'openai_base_url="${location.origin}/openai/v1"'`];
  state.append(viewer.hosted ? h("a.button.primary", { href: linkTo("setup") }, "Set up an agent") : h(".stack.tight", commands.map(copyable)));
  return state;
}

export default function saved(view) {
  // These outlast each redraw, and are filled in when their slower reports come.
  const [basis, loss, proof, next] = [h("span", basisBadge("estimated")), h(".stack"), h("span"), nextInBrief(view)];

  function showHoldout(holdout) {
    fill(basis, basisBadge(holdout.basis));
    fill(loss, holdout.verdict === "dearer" && notice("bad", h("strong", "The holdout measured a loss. "), holdout.sentence));
    fill(proof, holdout.basis === "measured" && " The holdout below bears this figure out.");
  }

  return live(view, async () => {
    const stats = await view.totals();
    // The holdout's own panel reports a failure.
    view.get("holdout").then(showHoldout, () => {});
    const title = "What context-guru saved";
    if (!stats.requests) return panel({ title }, view.isNarrowed ? noRequests(view) : firstRun());
    const period = [...new Set([stats.first_ts, stats.last_ts].map(fmt.day))].join(" to ");
    return panel({ title, summary: `${fmt.plural(stats.requests, "request")} in ${fmt.plural(stats.sessions, "session")}, ${period}` },
      failures(stats),
      stats.observed_requests > 0 && observed(stats),
      loss,
      h(".saved", stats.priced_requests ? headline(stats, basis, next) : unpricedHeadline(), h("ul.levers", stats.savings.map((row) => lever(row, stats)))),
      caveats(stats, proof));
  });
}
