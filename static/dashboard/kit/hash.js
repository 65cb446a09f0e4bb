// The address of everything on the page: #/<group>/<view>?<filters, range, sort, drawer>.

const OLD_NAMES = new Map([["home", "overview"], ["cache", "keepalive"], ["behaviour", "components"]]);
const UNIT_MS = { s: 1e3, m: 60e3, h: 3600e3, d: 86400e3, w: 604800e3 };
const RELATIVE = /^now(?:-(\d{1,9})([smhdw]))?$/;

/** In order of precedence: only one drawer is open at a time. */
export const DRAWER_KEYS = ["req", "diff", "acct"];

/** One side of the time range in epoch milliseconds, or undefined if it is unreadable. */
export function instantOf(token = "", now = Date.now()) {
  if (/^\d{1,15}$/.test(token)) return Number(token);
  const match = RELATIVE.exec(token);
  return match ? Math.max(0, now - (match[1] ? match[1] * UNIT_MS[match[2]] : 0)) : undefined;
}

function relativeToken(ms) {
  const unit = ["d", "h", "m"].find((name) => ms % UNIT_MS[name] === 0) ?? "s";
  return `now-${Math.ceil(ms / UNIT_MS[unit])}${unit}`;
}

function resolveTab(path, tabs, isOpen) {
  const segments = path.split("/").filter(Boolean).map((name) => OLD_NAMES.get(name) ?? name);
  const named = tabs.find((tab) => tab.id === segments.at(-1));
  const groups = named ? [named.group] : segments;
  const open = tabs.filter(isOpen);
  return open.find((tab) => tab === named) ?? open.find((tab) => groups.includes(tab.group)) ?? open[0];
}

function normalise(query) {
  const { range, ...params } = Object.fromEntries([...new URLSearchParams(query)].filter(([, value]) => value));
  if (!params.from && range > 0) params.from = relativeToken(Number(range));
  for (const side of ["from", "to"]) if (instantOf(params[side]) === undefined) delete params[side];
  if (instantOf(params.from) > instantOf(params.to)) [params.from, params.to] = [params.to, params.from];
  if (params.to === "now") delete params.to;
  if (!params.sort || params.dir !== "asc") delete params.dir;
  if (!/^[1-9]\d*$/.test(params.req)) delete params.req;
  for (const key of DRAWER_KEYS.filter((name) => name in params).slice(1)) delete params[key];
  return params;
}

/** Any hash as `{tab, params}`. The last segment names the view; one that is unknown or closed gives way to its group. */
export function parseHash(hash, tabs, isOpen = () => true) {
  const [, path, query] = /^#?([^?]*)\??(.*)$/s.exec(hash);
  return { tab: resolveTab(path, tabs, isOpen), params: normalise(query) };
}

export function formatHash({ tab, params }) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString();
  return `#/${tab.group === tab.id ? tab.id : `${tab.group}/${tab.id}`}${query && `?${query}`}`;
}
