// The API's identifiers in plain words. Each is declared beside its code, and gathered by dashboard/vocabulary.py.

import { words } from "./format.js";
import { layout } from "./layout.js";

/** These three give `[label, meaning]`. */
export const { reasons: REASONS, cache_outcomes: CACHE_OUTCOMES, accounting: ACCOUNTING } = layout.vocabulary;
export const { prompt_changes: PROMPT_CHANGES, waits: WAITS, why_not_held: WHY_NOT_HELD } = layout.vocabulary;

const lookUp = (table, key) => (Object.hasOwn(table, key) ? table[key] : undefined);

export const explain = (vocabulary, key) => lookUp(vocabulary, key) ?? [words(key), ""];

/** `{summary, loses, gates}`. Stored requests may name a step that no longer exists. */
export const aboutStep = (name) => lookUp(layout.vocabulary.steps, name) ?? { summary: "", loses: "", gates: {} };

export function gateSentence(step, gate) {
  const known = { ...layout.vocabulary.gates, ...aboutStep(step).gates };
  // A gate such as `error:429` adds a detail to a declared one.
  const [kind, detail] = gate.split(":");
  return lookUp(known, gate) ?? (lookUp(known, kind) ? `${known[kind]}: ${words(detail)}` : words(gate));
}

const BY_DIMENSION = { reason: REASONS, accounting: ACCOUNTING, cache: CACHE_OUTCOMES, cache_miss_reason: CACHE_OUTCOMES };

/** A filter's or a breakdown's value as a person reads it. Names of models, agents and the like stay as they are. */
export function valueLabel(dimension, value) {
  if (dimension === "gate") return value.replace(/^([^:]*):(.*)/, (_, step, gate) => `${step}: ${gateSentence(step, gate)}`);
  return BY_DIMENSION[dimension] ? explain(BY_DIMENSION[dimension], value)[0] : value;
}
