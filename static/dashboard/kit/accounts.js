// A manager's view of other accounts. Nobody else's browser asks for the roster.

import { get } from "./api.js";
import { clipped } from "./blocks.js";
import { h } from "./dom.js";
import { isManager } from "./layout.js";
import { linkHere } from "./route.js";

/** Accounts by id. */
export const roster = new Map();

export async function loadRoster() {
  if (isManager()) for (const tenant of (await get("tenants")).tenants) roster.set(String(tenant.id), tenant);
}

export const accountName = (id) => roster.get(id)?.label || roster.get(id)?.email || id;

/** A table's Account column, or false where the scope is one account and it would only repeat the filter bar. */
export function accountColumn(view) {
  const link = (id) => h("a", { href: linkHere({ acct: id }) }, clipped(accountName(id)));
  const isWide = isManager() && (view.params.tenant ?? "*") === "*";
  return isWide && { label: "Account", cell: (row) => h(".row", row.tenant_id.split(",").map(link)) };
}
