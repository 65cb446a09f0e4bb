// Every request in the cache analysis. The server sorts, since a page is not the whole set.

import { accountColumn, clipped, fmt, h, linkHere, numberedPager, panel, part, readPage, remember, rememberedSort, sessionName, table } from "../kit/index.js";
import { orDash, TIERS } from "./profile.js";

const PAGE = 15;

export function analysedRequests(view, narrowed) {
  const { element, draw } = part(view, async () => {
    const order = rememberedSort(view, { key: "ts", dir: "desc" });
    const page = await readPage(view, "kvcache/rows", { ...narrowed, sort: order.key, dir: order.dir }, PAGE);
    function onChange(chosen) {
      order.onChange(chosen);
      remember({ page: "" });
      draw();
    }
    const column = (label, key, field, format) => ({ label, key, numeric: true, cell: (row) => format(row[field]) });
    const columns = [
      { label: "Time", key: "ts", cell: (row) => fmt.instant(row.ts) },
      accountColumn(view),
      { label: "Conversation", key: "conversation", cell: (row) => h("a", { href: row.conversation_url }, sessionName(row.session_id)) },
      { label: "Model", key: "model", cell: (row) => clipped(row.model) },
      { label: "Lifetime", key: "ttl", cell: (row) => TIERS[row.ttl] },
      { label: "Cache", key: "hit", cell: (row) => (row.hit ? "Hit" : "Miss") },
      column("Fresh", "input", "fresh_input", fmt.compact),
      column("Read", "read", "cache_read", fmt.compact),
      column("Written", "write", "cache_write", fmt.compact),
      column("Output", "output", "output_tokens", fmt.compact),
      column("Then idle", "idle", "idle_ms", orDash(fmt.duration)),
      column("Cost", "cost", "cost_usd", fmt.usdExact),
    ];
    return [
      // Every row has the same value to sort by, so each keeps the place that the server gave it.
      table({ label: "Requests in the analysis", rows: page.rows, href: (row) => linkHere({ req: row.id }), sort: { ...order, onChange }, columns: columns.map((each) => each && { ...each, value: () => 0 }) }),
      numberedPager(page, PAGE, draw),
    ];
  });

  return panel({ title: "Every request in the analysis" }, element);
}
