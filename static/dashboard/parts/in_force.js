// What is in force, with the way to change it. A tab names the ones that it shows in dashboard/navigation.py.

import { ApiError, fill, fmt, get, h, isManager, linkTo, live, note, notice, once, prose, select, send, viewer } from "../kit/index.js";

const CHOICES = {
  compaction: { label: "Preset", field: "preset" },
  cache: { label: "Cache strategy", field: "cache_strategy", off: "none" },
};

const setting = (label, value, actions, ...more) =>
  h(".stack.tight", { role: "group", "aria-label": `${label} in force` }, h(".row", h("p", `${label}: `, h("strong", value)), h(".row", actions)), more);

const button = (text, label, onclick) => h("button.small", { type: "button", "aria-label": `${text}: ${label}`, onclick }, text);

/** `problem` outlasts the redraw that follows a refusal. */
async function choice(view, kind, problem) {
  const { label, field, off } = CHOICES[kind];
  const { [field]: current, locked, mode, managers_strategy } = await view.get("adapt");
  const theirs = kind === "cache" && managers_strategy;
  const why = locked[kind] || (!viewer.hosted && !viewer.manager && "It can be changed only from the proxy's own machine or a trusted address.");
  const editor = h(".stack.tight");

  // The options are priced on the whole history, so they are read only when they are wanted.
  const withOptions = (use) => once(async () => {
    fill(problem);
    try {
      const report = await get(`adapt/${kind}`, {}, view.signal);
      if (report.current !== current) throw new ApiError("it was changed elsewhere since this page was drawn.", 409);
      await use(report);
    } catch (error) {
      if (view.signal.aborted) return;
      if (!(error instanceof ApiError)) throw error;
      fill(problem, notice("bad", `${label} was not changed here: ${error.message}`));
      await view.refresh();
    }
  });

  const apply = (chosen) => withOptions(async ({ basis }) => {
    await send("POST", `adapt/${kind}/apply`, { option: chosen(), basis });
    await view.refresh();
  });

  function edit({ options }) {
    const about = note();
    let chosen;
    function pick(name) {
      const option = options.find((each) => each.option === (chosen = name));
      fill(about, option && prose(`${option.summary} ${option.evidence}`));
    }
    const names = new Set([current, ...options.map(({ option }) => option)]);
    fill(editor, h(".row", select("Change to", [...names].map((name) => [name, name]), current, pick), button("Apply", label, apply(() => chosen)), button("Cancel", label, () => fill(editor))), about);
    pick(current);
    editor.querySelector("select").focus();
  }

  return setting(label, theirs ? theirs.name : current === off ? "none is on" : current,
    why ? h("span.note", why) : [button(theirs ? "Change your own" : "Change", label, withOptions(edit)), !theirs && off && current !== off && button("Turn off", label, apply(() => off)), isManager() && h("span.note", "For your own account.")],
    theirs && note(theirs.sentence, " To stop all pings, opt out in ", h("a", { href: linkTo("settings") }, "Settings"), "."),
    mode === "observe" && note("In observe mode it changes no request."), editor);
}

const WINDOWS = [160_000, 200_000, 250_000, 300_000];

async function compactionWindow(view, problem) {
  const { is_on: isOn, chosen, tokens, last_told: told } = await get("compact-window", {}, view.signal);
  const size = (given) => (given ? `${fmt.count(given)} tokens` : "the agent's own");
  let picked = chosen;
  const apply = once(async () => {
    fill(problem);
    try {
      await send("POST", "adapt/window/choose", { tokens: picked });
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      fill(problem, notice("bad", `The window was not changed: ${error.message}`));
    }
    await view.refresh();
  });
  const options = [["preset", "as the preset says"], ...[...new Set([0, ...WINDOWS, chosen ?? 0])].map((each) => [String(each), size(each)])];
  const pick = (value) => (picked = value === "preset" ? null : Number(value));
  const editor = h(".stack.tight", { hidden: true },
    viewer.hosted ? h("a", { href: linkTo("setup") }, "See Setup") : h(".row", select("Window", options, String(chosen ?? "preset"), pick), button("Apply", "Compaction window", apply)),
    note("Claude Code is given the window as it starts, so running sessions keep theirs. An installation that has none gets it when you install again."));
  const planned = isOn ? tokens : null;
  return setting("Compaction window", size(planned),
    [button("Change", "Compaction window", () => (editor.hidden = !editor.hidden)), told !== null && told !== (planned ?? 0) && h("span.note", `Claude Code's last request had ${told ? size(told) : "no window of ours"}.`)], editor);
}

async function tools(view) {
  const names = (await view.get("config")).config.components.toolfilter?.remove ?? [];
  return setting("Tools and skills left out", names.join(", ") || "none", h("a.button.small", { href: linkTo("tools") }, "Change in Inventory"));
}

export function inForce(view) {
  // A hosted service's Config is the server's, and these are one account's.
  if (viewer.hosted && view.tab.id === "config") return null;
  const problem = h(".stack", { role: "alert" });
  const draw = (name) => ({ window: compactionWindow, tools })[name]?.(view, problem) ?? choice(view, name, problem);
  return h("section.panel.in-force", { "aria-label": "In force" }, live(view, () => Promise.all(view.tab.in_force.map(draw)), { routinely: false }), problem);
}
