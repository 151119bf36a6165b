// Sends the form after each change, and shows only the reply to the latest one.
//
// A change cancels the request before it. That loses nothing, because edits stay in the form, as `do`
// inputs, until a reply has shown them. Saving and exporting post the same form, so they are never stale.

export const $ = (id) => document.getElementById(id);
export const form = $("builder");

const TYPING_PAUSE = 150;
const counter = $("counter");
let pause;
const waiters = [];

export const isWaiting = () => document.body.classList.contains("counting");

// Resolves once the page shows the edit, or else to the reason why it does not.
export function edit(...parts) {
  $("pending").append(Object.assign(document.createElement("input"), { type: "hidden", name: "do", value: JSON.stringify(parts) }));
  count();
  return shown();
}

export const shown = () => new Promise((resolve) => (isWaiting() ? waiters.push(resolve) : resolve()));

function count(delay = 0) {
  htmx.trigger(counter, "htmx:abort");
  clearTimeout(pause);
  setWaiting(true);
  pause = setTimeout(() => htmx.trigger(counter, "count"), delay);
}

function setWaiting(waiting) {
  document.body.classList.toggle("counting", waiting);
  $("size").ariaBusy = waiting;
}

function settle(reason) {
  setWaiting(false);
  for (const resolve of waiters.splice(0)) resolve(reason);
}

function showFailure(reason) {
  $("size").replaceChildren(Object.assign(document.createElement("p"), { id: "audience-size", className: "bad", textContent: reason }));
  $("retry").hidden = false;
  document.body.classList.add("count-failed");
}

// Most of a reply is already on the page, and is skipped. A changed input is marked so that it never is.
Idiomorph.defaults.callbacks.beforeNodeMorphed = (shown, replied) => !shown.isEqualNode(replied);

form.addEventListener("input", ({ target }) => {
  target.dataset.changed = "";
  count(target.matches("input") ? TYPING_PAUSE : 0);
});
$("retry").addEventListener("click", () => count());

counter.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (!detail.successful) return;
  $("retry").hidden = true;
  document.body.classList.remove("count-failed");
  settle();
  htmx.trigger(document.body, "audience:counted");
});

for (const failure of ["htmx:sendError", "htmx:timeout", "htmx:responseError"]) {
  counter.addEventListener(failure, (event) => {
    event.stopPropagation();
    const reason = reasonFor(event.detail.xhr);
    const refusedEdit = [403, 422].includes(event.detail.xhr.status) && $("pending").lastElementChild;
    settle(reason);
    if (!refusedEdit) return showFailure(reason);
    refusedEdit.remove();
    count();
  });
}
