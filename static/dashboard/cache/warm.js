// The threads whose cache is warm now, each with its countdown and its Ping button.

import { accountColumn, clipped, empty, fill, fmt, h, linkTo, live, notice, once, panel, send, sessionName, table, viewer } from "../kit/index.js";
import { WAITS, WHY_NOT_HELD } from "../kit/vocabulary.js";

const REFUSALS = { cold: "That cache has already expired.", "too soon": "One ping every 30 seconds is enough.", "over budget": `${WHY_NOT_HELD["over budget"]}.`, "not held": "The proxy no longer holds that thread." };

// A ping is answered a moment before its row is written.
const RECORDED_WITHIN_MS = 1000;

function tick(timer) {
  const left = Math.max(0, Math.ceil((timer.dataset.until - Date.now()) / 1000));
  timer.className = left <= 15 ? "bad" : "";
  fill(timer, left ? `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}` : "cold");
  return timer;
}

function origin({ project, thread }) {
  const text = [project, thread.startsWith("a:") && "sub-agent"].filter(Boolean).join(" · ");
  return text && h("small", clipped(text));
}

function plan(row) {
  if (!row.pingable) return h("span.muted", WHY_NOT_HELD[row.ping_reason]);
  return row.pings_left ? `${fmt.plural(row.pings_left, "ping")}, to ${fmt.clock(row.held_until_ms)}` : h("span.muted", "Held for the button");
}

export function warmPanel(view) {
  const result = h("div", { role: "status", hidden: true });

  // A redraw makes new buttons, so they cannot remember this themselves.
  const underWay = new Set();
  const keyOf = (row) => `${row.session} ${row.thread}`.trim();

  async function ping(row, button) {
    const say = (tone, ...text) => fill(result, notice(tone, h("strong", sessionName(row.session), row.thread && " (sub-agent)"), " ", text));
    button.disabled = true;
    underWay.add(keyOf(row));
    say("info", "Pinging. Waiting for the provider to answer…");
    result.hidden = false;
    try {
      const sent = await send("POST", "me/cache/ping", { session: row.session, thread: row.thread });
      const missed = sent.cache_read <= sent.cache_write;
      const text = missed ? `The ping missed, and wrote the cache again for ${fmt.usd(sent.ping_usd)}.` : `Pinged for ${fmt.usd(sent.ping_usd)}; a rewrite would cost ${fmt.usd(sent.rewrite_usd)}.`;
      say(missed ? "warning" : "good", `${text} Warm until ${fmt.clockSeconds(sent.warm_until_ms)}.`);
    } catch (error) {
      say("warning", REFUSALS[error.message] ?? error.message);
    }
    underWay.delete(keyOf(row));
    view.refresh();
    setTimeout(() => view.refresh(), RECORDED_WITHIN_MS);
  }

  function pingButton(row) {
    const isOwn = !viewer.hosted || row.tenant_id === viewer.tenant?.id;
    return h("button.small", { type: "button", disabled: !row.pingable || !isOwn || underWay.has(keyOf(row)), "aria-label": `Ping ${keyOf(row)}`, onclick: once((event) => ping(row, event.currentTarget)) }, "Ping");
  }

  const threads = live(view, async () => {
    const { now_ms: now, threads: rows } = await view.get("keepalive/live");
    if (!rows.length) return empty("No cache is warm", "A session is listed here from its first request until its cache expires.");
    // The countdown follows the server's clock, which the browser's may not agree with.
    const ahead = Date.now() - now;
    return table({
      label: "Warm sessions",
      rows,
      columns: [
        { label: "Session", cell: (row) => [h("a", { href: linkTo("requests", { session: row.session }) }, sessionName(row.session)), origin(row)] },
        accountColumn(view),
        { label: "Cold in", numeric: true, cell: (row) => tick(h("strong", { role: "timer", "data-until": row.warm_until_ms + ahead })) },
        { label: "Cached", key: "prefix_tokens", format: fmt.compact, hint: "Tokens" },
        { label: "If warm", key: "next_warm_usd", format: fmt.usd, hint: "What the next request pays for them; also the price of a ping" },
        { label: "If cold", key: "next_cold_usd", format: fmt.usd },
        { label: "Waiting for", cell: (row) => WAITS[row.waiting_for] ?? h("span.muted", "Unknown") },
        { label: "Planned", cell: plan },
        { label: "Keep warm", numeric: true, cell: pingButton },
      ],
    });
  });
  const timer = setInterval(() => threads.querySelectorAll("[role=timer]").forEach(tick), 1000);
  view.onEnd(() => clearInterval(timer));
  const summary = ["A ping reads the cached prompt, which starts its lifetime again. To hold any thread for the button, send the header ", h("code", "x-context-guru-ping: 1"), "."];
  return panel({ title: "Warm sessions", summary }, result, threads);
}
