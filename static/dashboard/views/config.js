import { facts, fmt, h, live, load, panel, tile, tiles } from "../kit/index.js";

const isSection = (value) => value?.constructor === Object && Object.keys(value).length > 0;

function text(value) {
  if (Array.isArray(value) && value.length) return value.map(text).join(", ");
  if (isSection(value)) return JSON.stringify(value);
  return value === null || value === "" || typeof value === "object" ? h("span.muted", "not set") : String(value);
}

/** A nested document as `[dotted.key, value]` pairs. */
const flatten = (section, prefix = "") =>
  Object.entries(section).flatMap(([key, value]) => (isSection(value) ? flatten(value, `${prefix}${key}.`) : [[prefix + key, text(value)]]));

function health({ capture, description }) {
  const problem = (n) => (n > 0 ? "bad" : undefined);
  const observe = capture.mode === "observe" && capture.observe_queue;
  return panel({ title: "Capture health", summary: description },
    tiles(
      tile("Captured", fmt.count(capture.captured), "Since the proxy started"),
      tile("Written", fmt.count(capture.written)),
      tile("Dropped", fmt.count(capture.dropped), "The queue was full", problem(capture.dropped)),
      tile("Errors", fmt.count(capture.errors), null, problem(capture.errors)),
      tile("Queued", fmt.count(capture.queued), `Room for ${fmt.count(capture.queue_cap)}`),
      tile("Database", fmt.bytes(capture.db_bytes))),
    facts(["Mode", capture.mode], ["Database", capture.db_path], ["Pages following live", capture.sse_clients], ...(observe ? flatten(observe, "Observe queue: ") : [])));
}

function settings({ config, description }) {
  const entries = Object.entries(config);
  const general = flatten(Object.fromEntries(entries.filter(([, value]) => !isSection(value))));
  const sections = [["general", general], ...entries.filter(([, value]) => isSection(value)).map(([name, value]) => [name, flatten(value)])];
  return panel({ title: "Settings in force", summary: description },
    sections.map(([name, pairs]) => pairs.length > 0 && h(".tile-group", h("h3", name), h(".settings", facts(...pairs)))));
}

export default function config(view) {
  return [live(view, async () => health(await view.get("capture"))), load(view, async () => settings(await view.get("config")))];
}
