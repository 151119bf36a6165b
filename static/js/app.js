// Behaviour that every page shares: menus, dialogs, copying, acting once, and saying when a request failed.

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

// The second click of a double click would act again, or on whatever has moved under the pointer.
document.addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button:not([data-repeats]), [role=option], [data-add-clause]")) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}, { capture: true });

// Forms that the browser has sent; htmx elements that await an answer; those whose answer is loading another page.
const [submitted, waiting, leaving] = [new Set(), new Set(), new Set()];
const PATIENCE = 5000; // no event says that a form's answer was a download, which leaves the page in place

addEventListener("pageshow", () => [submitted, waiting, leaving].forEach((each) => each.clear()));

document.addEventListener("submit", (event) => {
  const form = event.target;
  const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
  if (submitted.has(form) || (question && !confirm(question))) event.preventDefault();
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  submitted.add(form);
  setTimeout(() => submitted.delete(form), PATIENCE);
});

document.addEventListener("htmx:beforeSend", ({ target, detail: { xhr } }) => {
  waiting.add(target);
  xhr.addEventListener("loadend", () => {
    waiting.delete(target);
    if (xhr.getResponseHeader("HX-Redirect") || xhr.getResponseHeader("HX-Refresh")) leaving.add(target);
  });
});

// One more poll would start the next page's load again, and a slow page would never arrive.
document.addEventListener("htmx:confirm", (event) => {
  const { verb, triggeringEvent } = event.detail;
  const isPressed = verb === "post" && ["click", "submit"].includes(triggeringEvent?.type);
  if (leaving.has(event.target) || (isPressed && waiting.has(event.target))) event.preventDefault();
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
