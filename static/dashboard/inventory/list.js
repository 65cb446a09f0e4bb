import { fill, fmt, h } from "../kit/index.js";

const unfolded = new Set();

/** The first few items, and a button for the rest. It stays unfolded when the view is drawn again. */
export function shortList(name, items, few, render, key = name) {
  const list = h(`ul.${name}`);
  const button = h("button.small", { type: "button", onclick: toggle });

  function toggle() {
    if (!unfolded.delete(key)) unfolded.add(key);
    draw();
  }

  function draw() {
    fill(list, (unfolded.has(key) ? items : items.slice(0, few)).map((item) => render(item)));
    fill(button, unfolded.has(key) ? "Show fewer" : `Show all ${fmt.count(items.length)}`);
  }

  draw();
  return [list, items.length > few && h(".row", button)];
}
