import { accountColumn, badge, clipped, exactSaving, fmt, h, linkHere, sessionName, table } from "../kit/index.js";
import { ACCOUNTING, CACHE_OUTCOMES, PROMPT_CHANGES, REASONS, explain } from "../kit/vocabulary.js";

const KINDS = { ping: "ping", manual_ping: "manual ping", model_call: "model call" };

export const isTraffic = (request) => !KINDS[request.kind];

/** All that sets a request apart from an ordinary one. */
export const requestBadges = (request) => [
  request.status >= 400 && badge(`HTTP ${request.status}`, "bad"),
  !isTraffic(request) && badge(KINDS[request.kind], "info"),
  request.mode === "observe" && badge("observed only", "warning", "Sent unchanged."),
  request.imported && badge("imported", "info", "Read from a transcript. It never passed through the proxy."),
  request.token_accounting !== "complete" && badge(request.token_accounting, "warning", explain(ACCOUNTING, request.token_accounting)[1]),
];

function cacheOutcome({ cache_miss_reason: outcome, cache_miss_detail: detail }) {
  const [label, meaning] = explain(CACHE_OUTCOMES, outcome);
  return h("span", { title: PROMPT_CHANGES[detail] ?? meaning, class: { ttl_expiry: "warning", prefix_change: "warning" }[outcome] ?? "muted" }, label);
}

/** Why nothing was removed from a request, as `[label, meaning]`. Undefined if something was. */
export function whyUnchanged(request) {
  if (request.imported) return ["Imported", "It was read from a transcript, and never passed through the proxy."];
  if (!request.uncompressed_reason) return undefined;
  return request.mode === "observe" ? REASONS.observed : explain(REASONS, request.uncompressed_reason);
}

function removed(request) {
  if (!isTraffic(request)) return null;
  const [label, meaning] = whyUnchanged(request) ?? [];
  return label ? h("span.muted", { title: meaning }, label) : fmt.count(request.tokens_before - request.tokens_after);
}

export const requestTable = (view, rows) => table({
  label: "Requests",
  rows,
  href: (request) => linkHere({ req: request.id }),
  columns: [
    { label: "Time", cell: (request) => fmt.instant(request.ts) },
    accountColumn(view),
    { label: "Session", cell: (request) => h(".row.muted", sessionName(request.session_id), request.thread.startsWith("a:") && badge("sub-agent")) },
    { label: "Model", cell: (request) => h(".row", clipped(request.model), requestBadges(request)) },
    { label: "Cache", cell: cacheOutcome },
    { label: "Tokens", key: "tokens_before", format: fmt.count, hint: "Message text, as the agent sent it" },
    { label: "Removed", cell: removed, numeric: true, hint: "Tokens kept out of this request, or why there were none" },
    { label: "New", key: "saved_unique", format: (tokens) => tokens > 0 && fmt.count(tokens), hint: "Tokens removed for the first time. These requests have a diff" },
    { label: "Spent", key: "spent_usd", format: fmt.usdExact },
    { label: "Saved", key: "total_saved_usd", format: exactSaving, hint: "After our own costs" },
    { label: "Delay", key: "cg_latency_ms", format: fmt.duration, hint: "Time that context-guru added" },
  ],
});
