// Behaviour that every page shares: menus, dialogs, copying, and saying when a request failed.

const openMenus = () => document.querySelectorAll("details.menu[open]");

document.addEventListener("click", ({ target }) => {
  for (const menu of openMenus()) {
    if (!menu.contains(target) || target.closest(".menu-items :is(a, button)")) menu.open = false;
  }
  const { opens, copies } = target.closest("[data-opens], [data-copies]")?.dataset ?? {};
  if (opens) document.getElementById(opens).showModal();
  if (copies) copy(document.getElementById(copies), target.closest("[data-copies]"));
  if (target.closest("[data-closes]")) target.closest("dialog").close();
});

async function copy(source, button) {
  getSelection().selectAllChildren(source);
  await navigator.clipboard.writeText(source.value ?? source.textContent);
  button.textContent = "Copied";
}

document.addEventListener("focusin", ({ target }) => {
  for (const menu of openMenus()) if (!menu.contains(target) && !target.contains(menu)) menu.open = false;
});

function stepThrough(items, event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  items.at((items.indexOf(event.target) + step) % items.length).focus();
  event.preventDefault();
}

document.addEventListener("keydown", (event) => {
  const menu = event.target.closest("details.menu[open]");
  if (!menu) return;
  stepThrough([...menu.querySelectorAll("summary, a, button:enabled")], event);
  if (event.key !== "Escape") return;
  menu.open = false;
  menu.querySelector("summary").focus();
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submits]")) target.form.requestSubmit();
});

function alertIn(html) {
  return new DOMParser().parseFromString(html, "text/html").querySelector("[role=alert]:not([hidden])")?.textContent.trim();
}

function reasonFor({ status, responseText }) {
  if (!status) return "Meeseeks did not answer. Check your connection.";
  return alertIn(responseText) || `The request failed (error ${status}). Try again.`;
}

// A link to the builder holds a whole query, and servers refuse a header of over 8 KB.
document.addEventListener("htmx:configRequest", ({ detail: { headers } }) => {
  if (location.href.length > 4000) headers["HX-Current-URL"] = location.origin + location.pathname;
});

let fading;
function showTrouble(reason) {
  const toast = Object.assign(document.getElementById("trouble"), { textContent: reason, hidden: false });
  clearTimeout(fading);
  fading = setTimeout(() => (toast.hidden = true), 10_000);
}

// A page that shows a failure in its own way stops the event before it gets here.
for (const failure of ["htmx:sendError", "htmx:timeout", "htmx:responseError"]) {
  document.addEventListener(failure, ({ detail }) => showTrouble(reasonFor(detail.xhr)));
}
