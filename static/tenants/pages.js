// What the server-drawn pages gain from a script. They all work without it.

import { copyable } from "../dashboard/kit/blocks.js";

for (const snippet of document.querySelectorAll("[data-copy]")) snippet.replaceChildren(copyable(snippet.textContent));

for (const form of document.querySelectorAll("[data-confirm]")) {
  form.addEventListener("submit", (event) => confirm(form.dataset.confirm) || event.preventDefault());
}

// The answer to a POST that made a token: reloading it must not make another.
const address = document.querySelector("[data-address]")?.dataset.address;
if (address) history.replaceState(null, "", address);

document.querySelector("[aria-invalid]")?.focus();

const menu = document.querySelector(".account-menu");
addEventListener("click", (event) => menu?.contains(event.target) || menu?.removeAttribute("open"));
addEventListener("keydown", (event) => event.key === "Escape" && menu?.removeAttribute("open"));
