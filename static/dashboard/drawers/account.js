import { roster } from "../kit/accounts.js";
import { badge, empty, facts, fmt, h, linkTo, panel } from "../kit/index.js";

export default function accountDrawer(view, id) {
  const account = roster.get(id);
  if (!account) return empty("No such account", "It may have been deleted. Only the manager of a hosted service can see accounts.");
  const actions = ["overview", "sessions"].map((tab) => h("a.button.small", { href: linkTo(tab, { tenant: id }) }, `Its ${tab}`));
  return [
    panel({ title: account.label || account.email, level: 3, actions },
      facts(
        ["Email", account.email],
        ["Role", account.role],
        account.disabled && ["State", [badge("disabled", "bad"), " ", account.disabled_reason]],
        ["Spent this month", fmt.usd(account.spent_usd)],
        ["Consents to recording text", account.capture_content ? "yes" : "no"],
        ["Last seen", account.last_seen_at ? fmt.dateTime(account.last_seen_at) : "never"])),
    account.effective_config_yaml && panel({ title: "Settings in force", level: 3, summary: account.config_inherited && "Inherited from the service's default." }, h("pre", account.effective_config_yaml)),
  ];
}
