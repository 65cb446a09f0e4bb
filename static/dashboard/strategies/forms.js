// What the two tabs' forms share.

import { ApiError, fill, h, notice, once } from "../kit/index.js";

/** A labelled input that keeps `values[key]` up to date. */
export function input(label, values, key, attributes = {}) {
  const oninput = ({ target }) => (values[key] = target.type === "number" ? target.valueAsNumber : target.value);
  return h("label.field", h("span", label), h("input", { value: values[key], required: true, oninput, ...attributes }));
}

export const fields = (...children) => h(".fields", children);
export const group = (legend, ...children) => h("fieldset.stack.tight.plain", h("legend", legend), children);
export const button = (label, onclick, kind = "") => h("button.small", { type: "button", class: kind, onclick }, label);

/** A place for the server's refusal, and `attempt(write)`, which runs one write at a time and reports there. */
export function refusals() {
  const element = h(".stack", { role: "alert" });
  const attempt = once(async (write) => {
    fill(element);
    try {
      await write();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      fill(element, notice("bad", error.message));
    }
  });
  return { element, attempt };
}

export function form(submit, ...body) {
  const { element, attempt } = refusals();
  function onsubmit(event) {
    event.preventDefault();
    attempt(submit);
  }
  return h("form.stack", { onsubmit }, body, element);
}
