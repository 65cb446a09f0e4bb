// One action, one effect. Whatever writes goes through `once`.

let hasJustActed = false;

function swallow(event) {
  event.preventDefault();
  event.stopPropagation();
}

// By the second click of a double click the page may be drawn anew, with another button under the pointer.
addEventListener("click", (event) => (event.detail > 1 && hasJustActed ? swallow(event) : (hasJustActed = false)), true);
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && hasJustActed && swallow(event), true);

/**
 * `write`, but not while it is still running. As a listener it marks its control busy, and undoes a click that it ignores.
 *
 * `ask` is a question to put first, for what cannot be undone. End `write` with `await view.refresh()`, so that its
 * control stays busy until it is replaced.
 */
export function once(write, { ask } = {}) {
  let isBusy = false;
  return async (given) => {
    const event = given instanceof Event ? given : undefined;
    if (isBusy || (ask && !confirm(ask))) return event?.preventDefault();
    const control = event?.currentTarget;
    isBusy = hasJustActed = true;
    control?.setAttribute("aria-busy", true);
    try {
      await write(given);
    } finally {
      isBusy = false;
      control?.removeAttribute("aria-busy");
    }
  };
}
