// The prices, which the viewer may edit, and what each policy would have cost at them.

import { badge, clipped, fill, fmt, h, notice, panel, part, remember, select, table, toneOf } from "../kit/index.js";

const RATES = [["input", "Input", "uncached_usd"], ["output", "Output"], ["cache_read", "Cache read", "read_usd", "mult_read"], ["write_5m", "Write, 5 min", "write_5m_usd", "mult_w5m"], ["write_1h", "Write, 1 h", "write_1h_usd", "mult_w1h"]];
const SETTINGS = [
  ["mult_read", "Read, × input", { min: 0, max: 1000, step: "any" }],
  ["mult_w5m", "5-min write, × input", { min: 0, max: 1000, step: "any" }],
  ["mult_w1h", "1-h write, × input", { min: 0, max: 1000, step: "any" }],
  ["x", "Ping after, s (5 min)", { min: 30, max: 86400 }],
  ["x1h", "Ping after, s (1 h)", { min: 30, max: 86400 }],
  ["k", "Pings a pause", { min: 0, max: 24 }],
];

function difference({ absolute_usd: saved, percent_usd: share, percent_known: isKnown }) {
  if (saved === null) return "unknown";
  if (toneOf(saved) === "muted") return h("span.muted", "The same");
  return [h("span", { class: toneOf(saved) }, `${fmt.usd(Math.abs(saved))} ${saved > 0 ? "cheaper" : "MORE"}`), isKnown && h("small", fmt.percent(Math.abs(share)))];
}

function policyTable({ arms, baseline, results, savings, unpriced_requests: unpriced }) {
  const about = (list, key, name) => list.find((each) => each[key] === name);
  const rows = results.map((result) => ({ ...result, arm: about(arms, "name", result.strategy), saving: about(savings, "strategy", result.strategy) }));
  const name = ({ arm }) => h(".wrap", h(".row", arm.name, arm.can_be_chosen && badge("Can be chosen", "good"), arm.hindsight && badge("Hindsight", "info"), arm.name === baseline && badge("Baseline")), h("small", arm.description));
  return [
    unpriced > 0 && h("p.note", `Left out: ${fmt.plural(unpriced, "request")} with no price. Give the model an input and an output rate above.`),
    table({
      label: "Policies",
      rows: rows.sort((a, b) => a.total_usd - b.total_usd),
      columns: [
        { label: "Policy", cell: name },
        { label: `Against ${baseline}`, numeric: true, cell: (row) => difference(row.saving) },
        { label: "Cost", key: "total_usd", format: fmt.usd },
        { label: "Cache premium", key: "cache_premium_usd", format: fmt.usd, hint: "Against no cache at all. Below zero, the cache paid for itself" },
        { label: "Pings", key: "pings", format: (count, row) => [fmt.count(count), count > 0 && h("small", fmt.usd(row.ping_usd))] },
        { label: "Hit rate", key: "hit_rate_pct", format: fmt.percent, hint: "The best hit rate is often not the lowest bill" },
      ],
    }),
  ];
}

export function pricesAndPolicies(view, narrowed, { pricing, assumptions }) {
  const form = h("form.stack.prices", { onsubmit: (event) => event.preventDefault(), onchange: reprice });
  const fields = new Map();
  const notes = [];

  /** `key` names it in the address. */
  function field(key, attributes) {
    const input = h("input", { type: "number", ...attributes });
    input.value = view.params[key] ?? "";
    if (!input.checkValidity()) input.value = "";
    fields.set(key, input);
    return input;
  }

  function edits() {
    const rate = pricing.models.map(({ model }) => [model, ...RATES.map(([name]) => fields.get(`${name}.${model}`).value)].join(":")).filter((text) => !text.endsWith(":::::"));
    return { ...narrowed, ...Object.fromEntries(SETTINGS.map(([name]) => [name, fields.get(name).value])), rate };
  }

  function rateCell({ model }, [name, label, cost, multiplier]) {
    const input = field(`${name}.${model}`, { min: 0, max: 1e6, step: "any", "aria-label": `${label}, ${model}` });
    const below = h("small");
    notes.push((models) => {
      const prices = models.find((each) => each.model === model) ?? {};
      input.placeholder = prices[name] ?? "unknown";
      fill(below, [Number.isFinite(prices[multiplier]) && `${Number(prices[multiplier].toFixed(3))}×`, Number.isFinite(prices[cost]) && fmt.usdExact(prices[cost])].filter(Boolean).join(" · ") || "\u00a0");
    });
    return [input, below];
  }

  fill(form,
    h(".settings", SETTINGS.map(([name, label, limits]) => h("label.field", h("span", label), field(name, { ...limits, placeholder: assumptions[name] ?? "The model's own" })))),
    table({ label: "Prices", rows: pricing.models, columns: [{ label: "Model", cell: (row) => clipped(row.model) }, ...RATES.map((rate) => ({ label: rate[1], numeric: true, cell: (row) => rateCell(row, rate) }))] }));

  const chooser = h(".row");
  const simulate = (baseline) => view.get("kvcache/simulate", { ...edits(), baseline });
  const policies = part(view, async () => {
    const { baseline } = view.params;
    const simulated = simulate(baseline).catch((error) => (baseline && [400, 422].includes(error.status) ? simulate() : Promise.reject(error)));
    const [comparison, { models }] = await Promise.all([simulated, view.get("kvcache/pricing", edits())]);
    for (const update of notes) update(models);
    const choices = comparison.arms.filter((arm) => !arm.hindsight).map((arm) => [arm.name, arm.name]);
    if (!chooser.hasChildNodes()) chooser.append(select("Baseline", choices, comparison.baseline, choose));
    const isRefused = baseline && baseline !== comparison.baseline;
    return [isRefused && notice("warning", "The link names ", clipped(baseline), `, which cannot be a baseline, so this is against ${comparison.baseline}.`), policyTable(comparison)];
  });

  function choose(baseline) {
    remember({ baseline });
    policies.draw();
  }

  function reprice() {
    if (!form.reportValidity()) return;
    remember(Object.fromEntries([...fields].map(([key, input]) => [key, input.value])));
    policies.draw();
  }

  function reset() {
    form.reset();
    reprice();
  }

  const median = pricing.prefix_tokens ? ` Beneath each is its multiple of the input rate, and its price for your median cached prefix of ${fmt.count(pricing.prefix_tokens)} tokens.` : "";
  return [
    panel({ title: "Prices", summary: `Dollars per million tokens. Type over any of them to simulate again.${median}`, actions: h("button.small", { type: "button", onclick: reset }, "Reset") }, form),
    panel({ title: "Policies", summary: "The same requests, billed again under each policy, the cheapest first. Those that can be chosen are cache strategies, which you change at the top of this tab. The others are only for comparison.", actions: chooser }, policies.element),
  ];
}
