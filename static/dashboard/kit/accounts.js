// The other accounts that a manager or a team's lead sees.

import { get } from "./api.js";
import { clipped } from "./blocks.js";
import { h } from "./dom.js";
import { isManager, isTeamView, viewer } from "./layout.js";
import { linkHere } from "./route.js";

/** Accounts by id. */
export const roster = new Map();
const names = new Map();

export async function loadRoster() {
  const tenants = isManager() ? (await get("tenants")).tenants : (viewer.leads?.accounts ?? []);
  const counts = new Map();
  for (const { label } of tenants) counts.set(label, (counts.get(label) ?? 0) + 1);
  for (const tenant of tenants) {
    roster.set(String(tenant.id), tenant);
    names.set(String(tenant.id), (counts.get(tenant.label) === 1 && tenant.label) || tenant.email);
  }
}

/** Its name, or its address if it has none or shares it. */
export const accountName = (id) => names.get(id) ?? id;

/** For a list to choose from. */
export const nameAndAddress = ({ label, email }) => (label ? `${label} (${email})` : email);

/** Whose figures a manager or a lead can choose, as `[value of tenant, label]`. */
export const scopes = () => [["*", isManager() ? "All accounts" : `My team: ${viewer.leads.name}`], ["me", "Mine"], ...[...roster.keys()].map((id) => [id, accountName(id)])];

/** A table's Account column, or false where the scope is one account and it would only repeat the filter bar. */
export function accountColumn(view) {
  const link = (id) => h("a", { href: linkHere(isManager() ? { acct: id } : { tenant: id }) }, clipped(accountName(id)));
  const isWide = (isManager() || isTeamView(view.params)) && (view.params.tenant ?? "*") === "*";
  return isWide && { label: "Account", cell: (row) => h(".row", row.tenant_id.split(",").map(link)) };
}
