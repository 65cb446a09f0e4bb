import { BILLED_TOKENS, accountColumn, badge, checkbox, clipped, csvLink, fmt, h, linkHere, linkTo, noRequests, numberedPager, panel, part, readPage, remember, saving, segmented, sessionName, table } from "../kit/index.js";

const PAGE = 25;
const ORDERS = { newest: "Newest first", costliest: "Costliest first" };

const names = (values) => values.map((value) => h("div", clipped(value)));

function name(session) {
  return [
    h(".row",
      sessionName(session.session_id),
      session.in_flight && badge("in flight", "info", "Its cache is still warm. Later turns will add to its saving, so this is not a verdict yet."),
      session.unpriced_requests > 0 && badge("partial", "warning", `${fmt.plural(session.unpriced_requests, "request")} could not be priced.`)),
    h("small", clipped([...session.projects, ...session.agents].join(" · "))),
  ];
}

const columnsOf = (view, more) => [
  { label: "Session", cell: name },
  accountColumn(view),
  { label: "Spent", key: "spent_usd", format: fmt.usd },
  { label: "Saved", key: "total_saved_usd", format: saving, hint: "After our own costs" },
  { label: "Turns", key: "turns", format: fmt.count },
  { label: "Started", cell: (session) => fmt.dateTime(session.start) },
  { label: "Model", cell: (session) => names(session.models) },
  ...(more ? [
    { label: "Preset", cell: (session) => names(session.presets) },
    BILLED_TOKENS,
    { label: "Removed", key: "saved_unique", format: fmt.compact, hint: "Each reduction counted once" },
    { label: "Cache reads", key: "cache_read", format: fmt.compact },
    { label: "Cache writes", key: "cache_write", format: fmt.compact },
    { label: "Restorations", key: "expands", format: fmt.count },
    { label: "Delay", key: "cg_latency_ms_avg", format: fmt.duration, hint: "Mean time that context-guru added" },
  ] : []),
  { label: h("span.unseen", "Changes"), numeric: true, cell: (session) => session.session_id && h("a", { href: linkHere({ diff: session.session_id }) }, "Changes") },
];

export default function sessions(view) {
  const state = { sort: view.params.sort === "costliest" ? "costliest" : "newest", more: view.params.columns === "all" };
  const csv = csvLink(view, "sessions");

  const { element, draw } = part(view, async () => {
    const { sort, more } = state;
    csv.href = view.csvUrl("sessions", { sort });
    const page = await readPage(view, "sessions", { sort }, PAGE);
    if (!page.total) return noRequests(view);
    return [
      table({ label: "Sessions", rows: page.sessions, columns: columnsOf(view, more), href: (session) => linkTo("requests", { session: session.session_id }) }),
      numberedPager(page, PAGE, draw),
    ];
  });

  function show(changes) {
    Object.assign(state, changes);
    remember({ sort: state.sort === "costliest" && state.sort, columns: state.more && "all", ...(changes.sort && { page: "" }) });
    draw();
  }

  const actions = [checkbox("More columns", state.more, (more) => show({ more })), segmented("Order", ORDERS, state.sort, (sort) => show({ sort })), csv];
  return panel({ title: "Each session", summary: "Choose one to list its requests, or Changes to read what was rewritten.", actions }, element);
}
