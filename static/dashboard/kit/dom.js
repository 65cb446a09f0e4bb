// Builds elements. A string is always a text node, so that nothing a user or a model wrote can become markup.

const isAttributes = (value) => value?.constructor === Object;
const isAbsent = (value) => value === null || value === undefined || value === false;
const present = (children) => children.flat(Infinity).filter((child) => !isAbsent(child));

function build(create, selector, children) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag || "div");
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(isAttributes(children[0]) ? children.shift() : {})) {
    if (isAbsent(value) && !(value === false && name.startsWith("aria-"))) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "class") element.classList.add(...value.split(" ").filter(Boolean));
    // The content security policy refuses a style attribute, but allows its properties to be set.
    else if (name === "style") Object.entries(value).forEach((entry) => element.style.setProperty(...entry));
    else element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
  }
  return fill(element, children);
}

/** `h("a.link", {href, onclick}, "text", node, [more])`. Children that are null, undefined or false are left out. */
export const h = (selector, ...children) => build((tag) => document.createElement(tag), selector, children);

/** The same, inside an `<svg>`. */
export const svg = (selector, ...children) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, children);

/** Replaces an element's children, taken as `h` takes them. */
export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of present(children)) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}
