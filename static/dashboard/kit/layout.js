// The tables of dashboard/navigation.py, as the server put them in the page.

export const layout = JSON.parse(document.getElementById("layout").textContent);

/** A Django view drew this page's content, so the hash chooses no tab. */
export const isDrawnByServer = location.pathname !== layout.home;

/** The answer of /api/whoami. It is filled in before any view is drawn. */
export const viewer = { hosted: false, authenticated: false, simulated: false, degraded: {} };

export const isManager = () => viewer.hosted && viewer.tenant?.role === "manager";
export const isLead = () => Boolean(viewer.leads);

/** A lead is looking at the team's figures, which come without text or names. */
export const isTeamView = ({ tenant, team }) => isLead() && !["me", viewer.tenant.id].includes(tenant) && Boolean(team ? team === viewer.leads.name : tenant);

/** "open", "disabled" or "hidden", for this viewer. */
export function access(tab) {
  if (!viewer.hosted) return { manager: "disabled", account: "hidden" }[tab.audience] ?? "open";
  if (!viewer.authenticated) return "hidden";
  return isManager() || tab.audience === "everyone" || tab.audience === "account" ? "open" : "hidden";
}

export const openTabs = () => layout.tabs.filter((tab) => access(tab) === "open");
