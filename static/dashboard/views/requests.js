import { csvLink, fmt, noRequests, pager, panel, remember } from "../kit/index.js";
import { feed } from "../parts/feed.js";
import { requestTable } from "../parts/requests.js";

const PAGE = 50;

export default function requests(view) {
  // The cursor of each page before this one, so that Previous can walk back.
  const cursors = view.params.before?.split(".").filter((cursor) => /^\d{1,18}$/.test(cursor)) ?? [];

  async function page() {
    const { requests: rows, next_cursor: next, total, total_requests: traffic } = await view.get("requests", { limit: PAGE, before: cursors.at(-1) });
    if (!rows.length && !cursors.length) return noRequests(view);
    if (!rows.length) {
      // The link's page is past the retention period.
      cursors.length = 0;
      remember({ before: "" });
      return page();
    }
    const first = cursors.length * PAGE;
    const others = total > traffic ? `: ${fmt.plural(traffic, "request")} and ${fmt.count(total - traffic)} of our own calls` : "";
    const turn = (move) => () => {
      move();
      remember({ before: cursors.join(".") });
      draw();
    };
    return [
      requestTable(view, rows),
      pager(`${fmt.count(first + 1)} to ${fmt.count(first + rows.length)} of ${fmt.count(total)}${others}`,
        cursors.length ? turn(() => cursors.splice(first / PAGE - 1)) : null,
        next ? turn(() => cursors.splice(first / PAGE, 1, next)) : null),
    ];
  }

  const { element, draw, pulse } = feed(view, page, () => !cursors.length);
  return panel({ title: "Each request", summary: "Newest first. Pings are listed too.", actions: [pulse, csvLink(view, "requests")] }, element);
}
