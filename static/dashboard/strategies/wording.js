// The API names what it refuses by key. A form says the same in the words of its own labels.

import { ApiError, send } from "../kit/index.js";

export const LABELS = {
  name: "Name", idle_seconds: "Ping after idle seconds", max_pings: "Pings in a pause", min_prefix_tokens: "Smallest prefix, tokens",
  max_usd_per_ping: "Ceiling a ping, $ (0: no change)", start: "From", end: "to", tz: "Zone", session: "Session id",
};
export const NAME = { maxlength: 100, pattern: ".*\\S.*", title: "A name needs more than spaces" };
const WHOLE = [
  [/needs at least one account/, "Choose at least one account."],
  [/no account has the id/, "One of the chosen accounts has been deleted. Reload the page."],
  [/^not found$/, "It has been deleted since this page was opened."],
];
const quoted = (key) => (LABELS[key] ? `“${LABELS[key]}”` : key);

function plain(message) {
  const whole = WHOLE.find(([sign]) => sign.test(message));
  if (whole) return whole[1];
  const [, place = "", fault] = /^(?:(?:bad )?([\w.]+): )?(?:Value error, )?(.*?)\.?$/s.exec(message);
  const [row, key] = [/windows\.(\d+)/.exec(place)?.[1], place.split(".").at(-1)];
  const text = fault.replace(/^(Input|String|Value) /, "").replace(/\w+_\w+/g, quoted);
  return `${row ? `Window ${Number(row) + 1}: ` : ""}${LABELS[key] ? `${quoted(key)} ` : ""}${text}.`;
}

/** `send`, whose refusal is fit to show beside a form. */
export const submit = (...request) => send(...request).catch((error) => {
  throw error instanceof ApiError && error.status ? new ApiError(plain(error.message), error.status, error.body) : error;
});
