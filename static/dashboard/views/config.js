import { facts, fmt, h, live, panel, tile, tiles } from "../kit/index.js";

const isSection = (value) => value?.constructor === Object && Object.keys(value).length > 0;

function text(value) {
  if (Array.isArray(value) && value.length) return value.map(text).join(", ");
  if (isSection(value)) return JSON.stringify(value);
  return value === null || value === "" || typeof value === "object" ? h("span.muted", "not set") : String(value);
}

/** A nested document as `[dotted.key, value]` pairs. */
const flatten = (values, prefix = "") =>
  Object.entries(values).flatMap(([key, value]) => (isSection(value) ? flatten(value, `${prefix}${key}.`) : [[prefix + key, text(value)]]));

const section = (name, pairs) => pairs.length > 0 && h(".tile-group", h("h3", name), h(".settings", facts(...pairs)));

function health({ capture, description }) {
  const problem = (n) => (n > 0 ? "bad" : undefined);
  return panel({ title: "Capture health", summary: description },
    tiles(
      tile("Captured", fmt.count(capture.captured), "Since the proxy started"),
      tile("Written", fmt.count(capture.written)),
      tile("Dropped", fmt.count(capture.dropped), "Could not be recorded at all", problem(capture.dropped)),
      tile("Saving not measured", fmt.count(capture.unmeasured), "Their cost is counted"),
      tile("Set aside", fmt.count(capture.set_aside), "Waited on disk for the database"),
      tile("Errors", fmt.count(capture.errors), null, problem(capture.errors)),
      tile("Queued", fmt.count(capture.queued), `Past ${fmt.count(capture.queue_cap)} they wait on disk`),
      tile("Database", fmt.bytes(capture.db_bytes))),
    section("recorder", flatten({ db_path: capture.db_path, sse_clients: capture.sse_clients, observe_queue: capture.observe_queue })));
}

function settings({ config, description }) {
  const entries = Object.entries(config);
  const general = flatten(Object.fromEntries(entries.filter(([, value]) => !isSection(value))));
  const sections = [["general", general], ...entries.filter(([, value]) => isSection(value)).map(([name, value]) => [name, flatten(value)])];
  return panel({ title: "Settings in force", summary: description }, sections.map(([name, pairs]) => section(name, pairs)));
}

export default function config(view) {
  return [live(view, async () => health(await view.get("capture"))), live(view, async () => settings(await view.get("config")), { routinely: false })];
}
