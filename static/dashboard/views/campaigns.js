import { accountName, badge, clipped, disclosure, empty, fill, fmt, get, h, live, load, panel, saving, segmented, send, table, tile, tiles, toneOf } from "../kit/index.js";
import { button, refusals } from "../strategies/forms.js";
import { DAY_MS, hourOf, suggestion } from "../strategies/suggestion.js";

const SKIPPED = {
  unknown_account: "No such account", opted_out: "Opted out", adaptive: "Already on adaptive", insufficient_data: "Too few requests", fixed_policy: "No pings needed",
  not_enforceable: "Cannot be enforced", one_hour_not_granted: "No 1-hour cache seen", no_saving: "No saving", held_by_campaign: "In another campaign",
};
const ACCOUNT = { label: "Account", cell: (row) => clipped(accountName(row.tenant_id)) };
const FIGURES = [
  { label: "Predicted", key: "predicted_usd", format: fmt.usd, hint: "Over the history that it was fitted to." },
  { label: "Pings", numeric: true, cell: (row) => fmt.count(row.real.pings) },
  { label: "Spent on pings", numeric: true, cell: (row) => fmt.usd(row.real.ping_usd) },
  { label: "Real net", numeric: true, cell: (row) => saving(row.real.net_usd), hint: "Since activation." },
];
const HOURS = [
  ACCOUNT,
  { label: "Hour (UTC)", cell: hourOf },
  { label: "Policy", key: "arm" },
  { label: "Status", cell: (row) => (row.activatable ? badge("Activated", "good") : badge(SKIPPED[row.skip_reason])) },
  ...FIGURES,
];

async function result(id) {
  const { activated_at, history_days, total_predicted_usd: predicted, total_real_net_usd: real, tenants, cells } = await get(`keepalive/campaigns/${id}`);
  const days = (Date.now() - activated_at) / DAY_MS;
  return [
    tiles(
      tile("Real net saving", fmt.usd(real), days < 1 ? "In under a day. An upper bound" : `${fmt.usd(real / days)} a day. An upper bound`, toneOf(real)),
      tile("Predicted saving", fmt.usd(predicted), history_days ? `${fmt.usd(predicted / history_days)} a day, over ${fmt.plural(Math.round(history_days), "day")} of history` : "As uploaded"),
      tile("Hours activated", `${fmt.count(cells.filter((cell) => cell.activatable).length)} of ${fmt.count(cells.length)}`, `On ${fmt.dateTime(activated_at)}`)),
    table({ label: "Accounts", columns: [ACCOUNT, { label: "Hours", key: "hours", format: fmt.count }, ...FIGURES], rows: tenants }),
    disclosure({ title: "Hour by hour", key: id }, () => table({ label: "Hours", columns: HOURS, rows: cells })),
  ];
}

export default function campaigns(view) {
  const { element, attempt } = refusals();
  const suggested = h(".stack");
  let history;
  function suggest(days = history) {
    history = Number(days);
    fill(suggested, load(view, () => suggestion(history, started)));
  }
  function archived() {
    suggest();
    return view.refresh();
  }
  const archive = ({ id, name }) => confirm(`Archive ${name}? Its strategies keep running until you pause them.`) && attempt(() => send("DELETE", `keepalive/campaigns/${id}`).then(archived));
  function started({ name }) {
    fill(suggested, empty(`${name} is activated`, "Its strategies are on the ", h("a", { href: "#strategies" }, "Cache strategies"), " tab."));
    view.refresh();
  }
  async function card(campaign) {
    if (campaign.archived_at) return disclosure({ title: campaign.name, summary: `Archived on ${fmt.day(campaign.archived_at)}`, key: `archived ${campaign.id}` }, () => load(view, () => result(campaign.id)));
    return panel({ title: campaign.name, summary: "The prediction is frozen. Real figures come from the pings and requests since activation.", actions: button("Archive", () => archive(campaign)) }, await result(campaign.id));
  }
  suggest(14);
  const period = segmented("History", { 7: "7 days", 14: "14 days", 30: "30 days" }, "14", suggest);
  return [
    element,
    live(view, async () => Promise.all((await get("keepalive/campaigns")).campaigns.map(card))),
    panel({ title: "Suggest a campaign", summary: "The cheapest way to keep each account's cache warm in each hour of the day, simulated on its own requests.", actions: period }, suggested),
  ];
}
