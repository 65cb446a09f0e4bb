import { nameAndAddress, roster } from "../kit/accounts.js";
import { accountName, badge, clipped, empty, fill, fmt, get, h, live, note, panel, saving, select, sessionName, table } from "../kit/index.js";
import { DAYS, editor } from "../strategies/editor.js";
import { button, fields, form, input, refusals } from "../strategies/forms.js";
import { LABELS, submit } from "../strategies/wording.js";

const OVERRIDES = "me/keepalive/sessions";
const when = ({ days, start, end, tz }) => h("div", `${days.map((day) => DAYS[day]).join(" ") || "Daily"} ${start}–${end} ${tz}`);
const whom = ({ mode, tenant_ids }) => (mode === "all" ? "Every account" : clipped(tenant_ids.map(accountName).join(", ")));
const pings = (row) => `${row.max_pings} × ${row.idle_seconds} s, from ${fmt.compact(row.min_prefix_tokens)} tokens`;
const status = (row) => (!row.active ? badge("Paused") : row.in_window ? badge("In its hours", "good") : badge("Outside its hours", "info"));

async function ledger({ id, name }) {
  const { tenants } = await get(`keepalive/strategies/${id}/ledger`);
  const columns = [
    { label: "Account", cell: (row) => clipped(accountName(row.tenant_id)) },
    { label: "Pings", key: "pings", format: fmt.count },
    { label: "Spent on pings", key: "ping_usd", format: fmt.usd },
    { label: "Misses avoided", key: "misses_avoided", format: fmt.count },
    { label: "Saved", key: "saved_usd", format: fmt.usd },
    { label: "Net", key: "net_usd", format: saving },
  ];
  return panel({ title: `Results of ${name}`, summary: "All pings of its accounts while it ran. The saving is an upper bound." },
    tenants.length ? table({ label: "Results", columns, rows: tenants }) : empty("No pings yet", "A ping is sent once a large enough thread falls idle."));
}

function overrides(view) {
  const given = { session: "", tenant_id: roster.keys().next().value, idle_seconds: 280, max_pings: 2, min_prefix_tokens: 20000 };
  const { element, attempt } = refusals();
  const end = (row) => attempt(() => submit("DELETE", `${OVERRIDES}/${encodeURIComponent(row.session)}?tenant=${row.tenant_id}`).then(() => view.refresh()));
  const columns = [
    { label: "Session", cell: (row) => sessionName(row.session) },
    { label: "Account", cell: (row) => clipped(accountName(row.tenant_id)) },
    { label: "Pings", cell: pings },
    { label: "Until", cell: (row) => fmt.dateTime(row.until) },
    { label: "Actions", cell: (row) => button("End", () => end(row)) },
  ];
  return [
    live(view, async () => {
      const { sessions } = await get(OVERRIDES, { tenant: "*" });
      return sessions.length ? table({ label: "Overrides", columns, rows: sessions }) : note("No session has an override.");
    }),
    element,
    form(() => submit("POST", OVERRIDES, given).then(() => view.refresh()),
      fields(
        select("Owner", [...roster].map(([id, account]) => [id, nameAndAddress(account)]), given.tenant_id, (id) => (given.tenant_id = id)),
        input(LABELS.session, given, "session", { pattern: "[A-Za-z0-9._:\\-]{1,128}", title: "A session's id, whole or as Sessions shows it: letters, digits and . _ : -" }),
        input(LABELS.idle_seconds, given, "idle_seconds", { type: "number", min: 60, max: 290 }),
        input(LABELS.max_pings, given, "max_pings", { type: "number", min: 1, max: 11 })),
      h(".row", h("button", "Override for an hour"))),
  ];
}

export default function strategies(view) {
  const detail = h(".stack");
  const { element, attempt } = refusals();
  function show(content) {
    fill(detail, content).scrollIntoView({ block: "nearest" });
    detail.querySelector("input")?.focus();
  }
  function close() {
    fill(detail);
    view.refresh();
  }
  const write = (method, row, body) => attempt(() => submit(method, `keepalive/strategies/${row.id}`, body).then(close));
  const actions = (row) => h(".row.actions",
    button("Results", () => attempt(async () => show(await ledger(row)))),
    button("Edit", () => show(editor(row, close))),
    button(row.active ? "Pause" : "Resume", () => write("PATCH", row, { active: !row.active })),
    button("Delete", () => confirm(`Delete ${row.name}? Its pings stop, and its results can no longer be opened. To keep them, pause it instead.`) && write("DELETE", row), "danger"));
  const columns = [
    { label: "Name", cell: (row) => clipped(row.name) },
    { label: "Status", cell: status },
    { label: "Accounts", cell: (row) => whom(row.target) },
    { label: "When", cell: (row) => row.windows.map(when) },
    { label: "Pings", cell: pings },
    { label: "Actions", cell: actions },
  ];
  const summary = "One for listed accounts beats one for all, and then the latest edit wins. An account that opted out is never pinged.";
  return [
    panel({ title: "Strategies", summary, actions: button("New strategy", () => show(editor(null, close)), "primary") }, element, live(view, async () => {
      const { strategies: rows } = await get("keepalive/strategies");
      return rows.length ? table({ label: "Strategies", columns, rows }) : empty("No strategies yet", "Each account follows its own settings. Add one, or let ", h("a", { href: "#campaigns" }, "a campaign"), " fit them to your traffic.");
    })),
    detail,
    panel({ title: "Session overrides", summary: "Keep one session warm, whatever the strategies say." }, overrides(view)),
  ];
}
