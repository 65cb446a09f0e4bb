import { diffs, modelCalls, withoutText } from "../diff/changes.js";
import { accountName, badge, change, columns, empty, exactSaving, facts, fmt, h, isLead, isManager, linkHere, linkTo, note, notice, panel, table, tile, tiles, viewer } from "../kit/index.js";
import { layout } from "../kit/layout.js";
import { ACCOUNTING, CACHE_OUTCOMES, PROMPT_CHANGES, explain } from "../kit/vocabulary.js";
import { gateList } from "../parts/gates.js";
import { isTraffic, requestBadges, whyUnchanged } from "../parts/requests.js";

const unlessZero = (label, value, format = fmt.usdExact) => Boolean(value) && [label, format(value)];

function summary(request) {
  return [
    h(".row", h("strong", request.model), h("span.muted", fmt.instant(request.ts)), requestBadges(request), request.subscription && badge("API-equivalent dollars", "info"), viewer.simulated && badge("simulated", "info")),
    tiles(
      tile("Spent", fmt.usdExact(request.spent_usd)),
      tile("Saved", exactSaving(request.total_saved_usd), "After our own costs"),
      tile("Message tokens sent", fmt.count(request.tokens_after), `Of the agent's ${fmt.count(request.tokens_before)}`),
      tile("Time added", fmt.duration(request.cg_latency_ms), request.upstream_ms > 0 && `The provider took ${fmt.duration(request.upstream_ms)}`)),
  ];
}

/** The transcript state that this one request is in. */
function stateOf(detail) {
  if (!detail.content_visible) return "not_permitted";
  if (detail.content_archived) return "cold";
  const { content_captured: wasCaptured, mutated, saved_unique: removed } = detail.request;
  return wasCaptured && !(mutated && removed > 0) ? "nothing_changed" : "not_captured";
}

function changes(detail) {
  const { request } = detail;
  const views = diffs(request, detail);
  const reason = whyUnchanged(request);
  if (reason && !views.length) return panel({ title: "Nothing was removed", level: 3, summary: reason.join(". ") });
  const kept = request.tokens_before - request.tokens_after;
  const why = kept > 0 && !request.saved_unique && `Edits from earlier turns still kept ${fmt.plural(kept, "token")} out of this request.`;
  const actions = request.session_id && h("a.button.small", { href: linkHere({ diff: request.session_id }) }, "Whole session");
  return panel({ title: "What was rewritten", level: 3, summary: why, actions },
    views.length ? views : withoutText(stateOf(detail), detail, () => change({ diff: request.session_id })));
}

function outcomeOf(step) {
  if (step.err) return badge("error", "bad");
  if (step.reverted) return badge("reverted", "warning");
  if (step.discarded) return badge("discarded", "warning", "Its edit was not sent: the ledger could not record it, or already held another.");
  if (step.mutated) return badge("edited", "good");
  return step.acted ? badge("replayed", "info", "An edit from an earlier turn was applied again.") : badge(step.skipped ? "nothing offered" : "declined");
}

const steps = (title, rows) => rows.length > 0 && panel({ title, level: 3 }, table({
  label: title,
  rows,
  columns: [
    { label: "Step", key: "component" },
    { label: "Outcome", cell: outcomeOf },
    { label: "Unique", key: "saved_unique", format: fmt.count, hint: "Tokens newly removed on this turn" },
    { label: "Gross", key: "saved_gross", format: fmt.count, hint: "With what earlier turns removed" },
    { label: "Saved", key: "saved_usd", format: exactSaving },
    { label: "Time", key: "duration_ms", format: fmt.duration },
    { label: "Why, and what happened", cell: (step) => h(".wrap", step.err || gateList(step)) },
  ],
}));

function pause({ gap_ms: gap, lifetime_s: lifetime, tokens, usd, pings, pings_usd: pinged, one_hour_usd: hour }) {
  const ways = [[fmt.plural(pings, "ping"), pinged], ["a 1-hour lifetime", hour]].filter(([, cost]) => cost !== null && cost < usd).sort((a, b) => a[1] - b[1]);
  return notice("warning", h("strong", `A pause of ${fmt.duration(gap)} cost ${fmt.usd(usd)}. `),
    `The cache lasts ${fmt.span(1000 * lifetime)}, so ${fmt.plural(tokens, "token")} had to be paid for again. `,
    ways.length
      ? [`It could have been avoided with ${ways.map(([way, cost]) => `${way} for ${fmt.usd(cost)}`).join(", or ")}. `, h("a", { href: linkTo("keepalive") }, "See the cache strategy"), "."]
      : `Keeping it warm would have cost more: ${fmt.usd(pinged)} for ${fmt.plural(pings, "ping")}.`);
}

const money = ({ request, cache, without_usd: without }) => panel({ title: "Money", level: 3 },
  facts(
    ["Without context-guru", fmt.usdExact(without)],
    ["Spent", fmt.usdExact(request.spent_usd)],
    ["Saved", exactSaving(request.total_saved_usd)],
    isTraffic(request) && unlessZero("Text not sent, after our costs", request.net_saved_usd, exactSaving),
    ...layout.lines.filter(({ name }) => name !== "keepalive_saved_usd").map(({ name, label }) => unlessZero(label, request[name], exactSaving)),
    unlessZero("Rewrite avoided", cache.avoided_usd, exactSaving),
    unlessZero("Of the bill, the 1-hour lifetime that we asked for", cache.premium_usd),
    unlessZero("Of the bill, our model calls", request.cg_llm_cost_usd),
    unlessZero("Would have saved (observed only)", request.potential_saved_usd),
    unlessZero("Of the bill, search fees", request.fees_usd),
    unlessZero("Of the bill, recoveries", request.recovery_usd),
    unlessZero("Of the bill, a rewrite that we forced", request.rewrite_usd),
    ["Accounting", explain(ACCOUNTING, request.token_accounting)[0]]));

const tokens = (request) => panel({ title: "Tokens billed", level: 3 },
  facts(
    ["Cache read", fmt.count(request.cache_read)],
    ["Cache write", fmt.count(request.cache_write)],
    unlessZero("Of that, for an hour", request.cache_write_1h, fmt.count),
    request.lengthened && ["Lifetime", "1 hour, raised by context-guru"],
    ["Fresh input", fmt.count(request.fresh_input)],
    ["Output", fmt.count(request.output_tokens)],
    unlessZero("Restored on request", request.expand_tokens, fmt.count),
    unlessZero("Pings before it", request.keepalive_pings, fmt.count)),
  note(h("strong", "Cache: "), explain(CACHE_OUTCOMES, request.cache_miss_reason).join(". "), " ", PROMPT_CHANGES[request.cache_miss_detail]));

const origin = (request) => panel({ title: "Where it came from", level: 3 },
  facts(
    isManager() && ["Account", h("a", { href: linkHere({ acct: request.tenant_id }) }, accountName(request.tenant_id))],
    request.session_id && ["Session", h("a", { href: linkTo("requests", { session: request.session_id }) }, request.session_id)],
    ["Thread", request.thread],
    ["Project", request.project],
    ["Agent", request.agent],
    ["Provider", request.provider],
    ["Route", request.route],
    ["Preset", request.preset],
    ["Mode", request.mode],
    ["Status", request.status],
    ["Stop reason", request.stop_reason],
    ["First byte after", fmt.duration(request.ttfb_ms)]));

function cacheMarks(request) {
  const places = ["system", "tools", "messages", "blocks"].filter((place) => request[`cache_bp_${place}`]);
  return places.map((place) => `${request[`cache_bp_${place}`]} on ${place}`).join(", ") || "none";
}

function askedLifetime(request) {
  const ttl = request.lengthened ? "ephemeral_5m" : request.cache_ttl;
  if (ttl === "ephemeral_5m" && cacheMarks(request) === "none") return "The provider's default";
  return { ephemeral_5m: "5 minutes", ephemeral_1h: "1 hour" }[ttl] ?? ttl;
}

const parameters = (request) => panel({ title: "What the agent asked for", level: 3 },
  facts(
    ["Messages", request.messages],
    ["Tools", request.tools],
    ["Tool choice", request.tool_choice],
    ["System blocks", request.system_blocks],
    ["Cache marks", cacheMarks(request)],
    ["Cache lifetime", askedLifetime(request)],
    ["Reasoning effort", request.reasoning_effort],
    ["Thinking", request.thinking_mode],
    ["Thinking budget", request.thinking_budget],
    ["Temperature", request.temperature],
    ["Top p", request.top_p],
    ["Most output tokens", request.max_tokens],
    ["Streamed", request.stream ? "yes" : "no"]));

export default async function requestDrawer(view, id) {
  const detail = await view.get(`requests/${id}`).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  if (!detail && isLead()) return empty("This is not one of your requests", "Only its owner and the managers can open a request.");
  if (!detail) return empty("No such request", "It may have passed the retention period, or the link may be wrong.");
  const { request } = detail;
  return [
    summary(request),
    detail.cache.pause && pause(detail.cache.pause),
    isTraffic(request) && changes(detail),
    request.extractions.length > 0 && panel({ title: "Model calls", level: 3 }, modelCalls(request, detail)),
    steps("Preset steps", request.components),
    steps("What the steps would have done", request.potential_components),
    columns(money(detail), tokens(request), origin(request), isTraffic(request) && parameters(request)),
  ];
}
