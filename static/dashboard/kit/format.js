// Numbers and times as text, in the viewer's locale. A missing number reads "unknown", never zero.

const UNKNOWN = "unknown";
const known = (format) => (value) => (value === null || value === undefined ? UNKNOWN : format(value));

function number(options) {
  const formatter = new Intl.NumberFormat(undefined, { signDisplay: "negative", ...options });
  return (value) => formatter.format(value).replace("-", "−");
}

const digits = (places) => ({ minimumFractionDigits: places, maximumFractionDigits: places });
const dollars = (options) => number({ style: "currency", currency: "USD", currencyDisplay: "narrowSymbol", ...options });
const cents = dollars(digits(2));
const fine = dollars(digits(4));
const oneDecimal = number(digits(1));

/** Cents, or four places where cents would hide the amount. */
export const usd = known((value) => (Math.abs(value) < 0.01 && fine(value) !== fine(0) ? fine(value) : cents(value)));
/** Four places: the cost of one request. */
export const usdExact = known(fine);
const brief = dollars({ notation: "compact", maximumSignificantDigits: 3 });
/** For an axis: $2, $0.50, $0.005, $1.5K. */
export const usdShort = known((value) => (Math.abs(value) >= 0.01 && Math.abs(value % 1) > 1e-9 ? cents(value) : brief(value)));
export const count = known(number({ maximumFractionDigits: 0 }));
/** 1.2M */
export const compact = known(number({ notation: "compact", maximumSignificantDigits: 3 }));
/** Takes 0 to 100, as the API gives it. */
export const percent = known((value) => `${oneDecimal(value)}%`);
export const times = known((value) => `${oneDecimal(value)}×`);
export const plural = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;
export const list = (items) => new Intl.ListFormat("en").format(items);

/** Takes milliseconds. */
export const duration = known((ms) => {
  if (ms < 0.1) return ms ? `<${oneDecimal(0.1)} ms` : "0 ms";
  if (ms < 10) return `${oneDecimal(ms)} ms`;
  if (ms < 1000) return `${count(ms)} ms`;
  if (ms < 60e3) return `${oneDecimal(ms / 1000)} s`;
  if (ms < 3600e3) return `${count(ms / 60e3)} min`;
  return ms < 48 * 3600e3 ? `${oneDecimal(ms / 3600e3)} h` : `${oneDecimal(ms / 86400e3)} days`;
});

/** A round length of time in words, from milliseconds: "15 minutes". */
export function span(ms) {
  const units = [["day", 86400e3], ["hour", 3600e3], ["minute", 60e3]];
  const [unit, size] = units.find(([, length]) => ms % length === 0) ?? ["second", 1000];
  return plural(ms / size, unit);
}

export const bytes = known((size) => {
  const power = Math.min(3, Math.floor(Math.log2(size || 1) / 10));
  return `${compact(size / 1024 ** power)} ${["bytes", "KiB", "MiB", "GiB"][power]}`;
});

const moment = (options) => known(new Intl.DateTimeFormat(undefined, options).format);
const YEAR = { year: "numeric" };
const DAY = { month: "short", day: "numeric" };
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };

/** With its year, unless that is this one. */
function date(options) {
  const [near, far] = [moment(options), moment({ ...YEAR, ...options })];
  return (ms) => (new Date(ms).getFullYear() === new Date().getFullYear() ? near : far)(ms);
}

// These take epoch milliseconds.
export const day = date(DAY);
export const clock = moment(CLOCK);
export const clockSeconds = moment({ ...CLOCK, second: "2-digit" });
export const dateTime = date({ ...DAY, ...CLOCK });
export const fullDateTime = moment({ ...YEAR, ...DAY, ...CLOCK });
export const instant = date({ ...DAY, ...CLOCK, second: "2-digit" });

/** An identifier as words: `no_filter_match` is "no filter match". */
export const words = (slug) => slug.replaceAll("_", " ");
