import { nameAndAddress, roster } from "../kit/accounts.js";
import { checkbox, fill, h, note, panel, select } from "../kit/index.js";
import { button, fields, form, group, input } from "./forms.js";
import { LABELS, NAME, submit } from "./wording.js";

export const DAYS = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];
const allDay = () => ({ days: [], start: "00:00", end: "24:00", tz: "UTC" });
const TIME = { pattern: "[0-2][0-9]:[0-5][0-9]", title: "A time such as 09:00", size: 5 };
const NEW = {
  name: "", idle_seconds: 280, max_pings: 2, min_prefix_tokens: 20000, max_usd_per_ping: 0, predictor_id: "",
  head_ttl_1h: false, head_ttl_min_tokens: 50000, one_hour_always: false, windows: [allDay()], target: { mode: "all", tenant_ids: [] },
};

const toggled = (list, item, on) => (on ? [...list, item] : list.filter((each) => each !== item));

function windows(rule) {
  const element = h(".stack.tight");
  function redraw(changed) {
    rule.windows = changed;
    fill(element, changed.map(row), h(".row", button("Add a window", () => redraw([...changed, allDay()]))));
  }
  const row = (each) => h(".row",
    input(LABELS.start, each, "start", TIME), input(LABELS.end, each, "end", TIME), input(LABELS.tz, each, "tz", { size: 16 }),
    DAYS.map((name, day) => checkbox(name, each.days.includes(day), (on) => (each.days = toggled(each.days, day, on).sort()))),
    rule.windows.length > 1 && button("Remove", () => redraw(toggled(rule.windows, each, false)), "quiet"));
  redraw(rule.windows);
  return group("When", h("p.muted", "With no day ticked, every day. Outside these hours, a thread that waits for a person is not pinged."), element);
}

function accounts({ target }) {
  const [list, found] = [h(".stack.tight"), h(".account-choices")];
  const isChosen = ({ id }) => target.tenant_ids.includes(id);
  const choice = (account) => checkbox(nameAndAddress(account), isChosen(account), (on) => (target.tenant_ids = toggled(target.tenant_ids, account.id, on)));
  // Those that are chosen stay in sight, whatever is sought.
  function find(sought) {
    const matching = [...roster.values()].filter((account) => nameAndAddress(account).toLowerCase().includes(sought.trim().toLowerCase()));
    const shown = new Set([...[...roster.values()].filter(isChosen), ...matching]);
    return fill(found, [...shown].map(choice), !matching.length && note("No account matches."));
  }
  const search = () => h("label.field", h("span", "Find an account"), h("input", {
    type: "search", placeholder: "Name or address", oninput: (event) => find(event.target.value), onkeydown: (event) => event.key === "Enter" && event.preventDefault(),
  }));
  function choose(mode) {
    target.mode = mode;
    if (mode === "all") target.tenant_ids = [];
    fill(list, mode === "list" && [fields(search()), find("")]);
  }
  choose(target.mode);
  return [fields(select("Accounts", [["all", "Every account"], ["list", "Those that I choose"]], target.mode, choose)), list];
}

/** The form for a new strategy, or for `existing`. */
export function editor(existing, close) {
  const rule = structuredClone(Object.fromEntries(Object.keys(NEW).map((key) => [key, (existing ?? NEW)[key]])));
  const number = (key, limits) => input(LABELS[key], rule, key, { type: "number", min: 0, ...limits });
  async function save() {
    // Someone else may have changed the rest since this form was opened.
    const edited = ([key, value]) => JSON.stringify(value) !== JSON.stringify(existing[key]);
    if (existing) await submit("PATCH", `keepalive/strategies/${existing.id}`, Object.fromEntries(Object.entries(rule).filter(edited)));
    else await submit("POST", "keepalive/strategies", rule);
    close();
  }
  const gate = (on) => Object.assign(rule, { predictor_id: on ? "stop-reason-gated" : "" });
  return panel({ title: existing ? "Edit the strategy" : "New strategy", summary: "Pings count in each account's spend." }, form(save,
    fields(
      input(LABELS.name, rule, "name", NAME),
      number("idle_seconds", { min: 60, max: 3590 }),
      number("max_pings", { min: 1, max: 11 }),
      number("min_prefix_tokens"),
      number("max_usd_per_ping", { step: "any" })),
    h(".row",
      checkbox("Ping only once a turn has ended", Boolean(rule.predictor_id), gate),
      checkbox("Cache large tools and system prompts for an hour", rule.head_ttl_1h, (on) => (rule.head_ttl_1h = on)),
      checkbox("Cache main threads for an hour", rule.one_hour_always, (on) => (rule.one_hour_always = on))),
    accounts(rule), windows(rule),
    h(".row", h("button.primary", "Save"), h("button", { type: "button", onclick: close }, "Cancel"))));
}
