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

document.addEventListener("keydown", (event) => {
  const menu = event.target.closest("details.menu[open]");
  if (!menu) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    const items = [...menu.querySelectorAll("summary, a, button:enabled")];
    items.at((items.indexOf(event.target) + step) % items.length).focus();
    event.preventDefault();
  } else if (event.key === "Escape") {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submits]")) target.form.requestSubmit();
});

function reasonFor(xhr) {
  if (!xhr.status) return "Meeseeks did not answer. Check your connection.";
  const reply = new DOMParser().parseFromString(xhr.responseText, "text/html");
  return reply.querySelector("[role=alert]:not([hidden])")?.textContent.trim() || `The request failed (error ${xhr.status}).`;
}

// A page that shows a failure in its own way stops the event before it gets here.
for (const failure of ["htmx:sendError", "htmx:timeout", "htmx:responseError"]) {
  document.addEventListener(failure, ({ detail }) => {
    Object.assign(document.getElementById("trouble"), { textContent: reasonFor(detail.xhr), hidden: false });
  });
}
document.addEventListener("htmx:afterSwap", () => (document.getElementById("trouble").hidden = true));
