// All that context-guru did to one request, and why there may be no text to show.

import { badge, empty, exactSaving, fmt, h, linkTo, note, notice, table, viewer } from "../kit/index.js";
import { diffView } from "./view.js";

export const hasText = (item) => Boolean(item.before || item.after);

function leftOut({ content, saved_unique: removed }, { content_max_changes: most }) {
  const shown = content.reduce((tokens, change) => tokens + change.before_tokens - change.after_tokens, 0);
  return content.length >= most && shown < removed && notice("info", `Only a request's first ${most} changes are shown. They make up ${fmt.count(shown)} of the ${fmt.plural(removed, "token")} that it newly removed.`);
}

export function diffs(request, gate) {
  const views = (request.content ?? []).filter(hasText).map((change) => diffView(change, gate.content_cap_bytes));
  return views.length ? [leftOut(request, gate), views, request.content_in_memory && note("Shown from the proxy's memory, with credentials taken out. None of it is stored, and it is gone after a restart.")] : [];
}

function outcome(call) {
  return h(".row",
    call.accepted ? badge("accepted", "good") : [badge("no reduction"), h("span.muted", fmt.words(call.rejection))],
    call.cold && badge("cold sweep", "info", "Made on a turn whose cache had expired."),
    call.escalated && badge("escalated", "warning", "Too long for the cheap model, so the agent's own was used."));
}

/** A row for each call that a step made to a model, and under them what each call changed. */
export function modelCalls({ extractions: calls }, gate) {
  const columns = [
    { label: "Step", cell: (call) => [call.component, h("small", call.model)] },
    { label: "Candidate", key: "candidate_tokens", format: fmt.count, hint: "Tokens that the call was asked to reduce" },
    { label: "Saved", key: "saved_tokens", format: fmt.count },
    { label: "Prompt", key: "prompt_tokens", format: fmt.count },
    { label: "Cost", key: "cost_usd", format: fmt.usdExact },
    { label: "Net", key: "net_usd", format: exactSaving, hint: "On this turn alone; later turns save it again" },
    { label: "Latency", key: "latency_ms", format: fmt.duration },
    { label: "Outcome", cell: outcome },
  ];
  const texts = calls.map((call, index) => [
    call.summary && note(h("strong", `Summary of call ${index + 1}: `), call.summary),
    hasText(call) && diffView({ ...call, path: `call ${index + 1}`, components: [call.component] }, gate.content_cap_bytes),
  ]);
  return [table({ label: "Model calls", columns, rows: calls }), texts];
}

function notCaptured({ capture_blocked_by: blocker }) {
  const title = "The text was not recorded";
  const flag = h("code", "--dashboard-content");
  if (blocker === "operator" && !viewer.hosted) return empty("No edit is in memory", "There was no new edit here, or it is gone: the latest are shown from memory, until newer ones take their place or the proxy restarts. To store them, start it with ", flag, ".");
  if (blocker === "operator") return empty(title, "Recording is off for the whole proxy. Whoever runs it can start it with ", flag, "; later requests then show their diff here.");
  if (blocker !== "tenant") return empty(title, "Recording was off at the time, or the text has since been removed to save space. The figures are complete.");
  const settings = linkTo("settings");
  return empty(title, "This account has switched off the recording of text. Its owner can switch it on under ", settings ? h("a", { href: settings }, "Settings") : "Settings", ".");
}

const action = (state, label, onclick) => {
  state.append(h("button", { type: "button", onclick }, label));
  return state;
};

/** Why a transcript state has no text. `hot` and `fetched` have text, and give nothing here. */
export function withoutText(state, gate, fetchArchived) {
  switch (state) {
    case "cold":
      return action(empty("The text is in cold storage", "The figures are complete. Fetching the text reads it from the archive and changes nothing."), "Fetch from the archive", fetchArchived);
    case "unreachable":
      return action(empty("Cold storage is not answering", gate.error, " What it holds cannot be read until it is back."), "Try again", fetchArchived);
    case "missing":
      return empty("The archived copy is gone", "This session was archived, but its object has since been removed from cold storage. Whoever runs the proxy may have a backup.");
    case "damaged":
      return empty("The archived copy is damaged", "Cold storage has this session's object, but it cannot be read. Whoever runs the proxy may have a backup.");
    case "never_archived":
      return empty("The text was never archived", "Cold storage answered, and holds nothing for this session.");
    case "nothing_changed":
      return empty("Nothing was rewritten", "Recording was on, and context-guru made no new edit here.");
    case "not_captured":
      return notCaptured(gate);
    case "not_permitted":
      return empty("The text is not shown to this address", "It can hold source code, so it is shown only on the proxy's own machine and to the networks in ", h("code", "--dashboard-trusted-cidrs"), ".");
    case "unknown_session":
      return empty("No such session", "It may have passed the retention period, or the link may be wrong.");
    default:
      return null;
  }
}
