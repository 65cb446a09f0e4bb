// The API's identifiers in plain words: a label, and what it means.

import { words } from "./format.js";

export const CACHE_OUTCOMES = {
  hit: ["Hit", "The provider served the prompt from its cache."],
  cold_start: ["Cold start", "The first request of a conversation has nothing to hit. This is not a failure."],
  ttl_expiry: ["Expired", "The conversation was idle for longer than the cache lasts."],
  prefix_change: ["Prompt changed", "Text that was already cached changed, so all that follows it was billed again."],
  unknown: ["Unknown", "No cause can be seen. The prompt may be too short to cache, or the provider may not say."],
};

/** What it was that changed, when the prompt did. */
export const PROMPT_CHANGES = {
  tools_changed: "The agent changed its list of tools.",
  system_changed: "The agent changed its system prompt.",
  attribution_block: "Claude Code's attribution block changed, and this upstream does not ignore it. Set CLAUDE_CODE_ATTRIBUTION_HEADER=0 to leave it out.",
  history_changed: "The agent changed its earlier messages, as it does when it compacts them.",
  revision: "It was context-guru that revised earlier messages. What that cost is taken off the saving.",
};

export const REASONS = {
  compacted: ["Made smaller", "At least one step removed tokens."],
  bypassed: ["Bypassed", "Left alone on purpose: the client asked for that, the preset has no steps, or the session is in the holdout."],
  observed: ["Observed only", "In observe mode a request goes out unchanged."],
  no_messages: ["No messages", "The request held no conversation."],
  no_tool_output: ["No tool output", "The steps work on tool results, and there were none."],
  no_candidate: ["Nothing to work on", "No step recognised any of the tool results."],
  bound_thread: ["Left whole", "This model binds its thinking to the history, so the default preset edits nothing."],
  cache_frozen: ["Already cached", "Changing cached text would have cost more than it saved."],
  found_nothing: ["Nothing worth removing", "The steps looked, and declined."],
  reverted: ["Edit undone", "An edit would have made the request larger, or its step failed."],
};

export const ACCOUNTING = {
  complete: ["Complete", "The provider reported its usage, and the model has a price."],
  estimated: ["Estimated", "The stream ended before the provider reported its usage, so what was relayed was counted here."],
  partial: ["Partial", "Some usage, or the model's price, is missing. The cost is unknown."],
  missing: ["Missing", "The provider reported no usage. The cost is unknown."],
};

const BY_DIMENSION = { reason: REASONS, accounting: ACCOUNTING, cache: CACHE_OUTCOMES, cache_miss_reason: CACHE_OUTCOMES };

export const explain = (vocabulary, key) => (Object.hasOwn(vocabulary, key) ? vocabulary[key] : [words(key), ""]);

/** A filter's or a breakdown's value as a person reads it. Names of models, agents and the like stay as they are. */
export const valueLabel = (dimension, value) => (BY_DIMENSION[dimension] ? explain(BY_DIMENSION[dimension], value)[0] : value);
