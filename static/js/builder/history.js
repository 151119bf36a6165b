// Undo, surviving a reload, and asking before unsaved work is left.

import { $, edit, form, isWaiting } from "./counting.js";

const STEPS_KEPT = 100;
const DETAILS = ["name", "description", "based_on"].filter($);
const storageKey = `draft ${form.dataset.user} ${location.pathname}${location.search}`;

function definition() {
  const inputs = $("clauses").querySelectorAll("[name]");
  return new URLSearchParams([...inputs].map(({ name, value }) => [name, value])).toString();
}

const saved = definition();
let steps = [saved];
let position = 0;
let travelling = false;
let typedIn, lastTypedIn;
let mayLeave = false;
let wasSignedOut = false;

const isUnsaved = () => definition() !== saved || ["name", "description"].some((id) => $(id)?.value !== $(id)?.defaultValue);

function allowLeaving() {
  mayLeave = true;
  setTimeout(() => (mayLeave = false), 1000);
}

function record() {
  if (definition() !== steps[position]) {
    const stillTyping = typedIn && typedIn === lastTypedIn;
    steps = [...steps.slice(0, stillTyping ? position : position + 1), definition()].slice(-STEPS_KEPT);
    position = steps.length - 1;
  }
  [lastTypedIn, typedIn, travelling] = [typedIn, null, false];
  show();
}

function show() {
  $("undo").disabled = position === 0;
  $("redo").disabled = position === steps.length - 1;
  if ($("unsaved")) $("unsaved").hidden = !isUnsaved();
}

function travel(step) {
  const undoesUnshownChange = step < 0 && isWaiting() && !travelling;
  if (!undoesUnshownChange && steps[position + step] === undefined) return;
  if (!undoesUnshownChange) position += step;
  [travelling, typedIn] = [true, null];
  edit("restore", steps[position]);
}

function remember() {
  const details = DETAILS.map((id) => [id, $(id).value]);
  sessionStorage.removeItem(storageKey);
  if (isUnsaved()) sessionStorage.setItem(storageKey, JSON.stringify({ now: definition(), details, wasSignedOut }));
}

function recall() {
  const isReturn = performance.getEntriesByType("navigation")[0].type !== "navigate";
  const draft = JSON.parse(sessionStorage.getItem(storageKey));
  if (!draft || !(isReturn || draft.wasSignedOut)) return;
  for (const [id, value] of draft.details) $(id).value = value;
  const now = new URLSearchParams(draft.now);
  edit("restore", draft.now);
  for (const unshown of now.getAll("do")) edit(...JSON.parse(unshown));
}

function forget() {
  removeEventListener("pagehide", remember);
  sessionStorage.removeItem(storageKey);
}

$("undo").addEventListener("click", () => travel(-1));
$("redo").addEventListener("click", () => travel(1));
form.addEventListener("input", ({ target }) => (typedIn = target.matches("input") && target.id));
document.addEventListener("input", show);
document.body.addEventListener("audience:counted", record);

document.addEventListener("keydown", (event) => {
  const hasOwnUndo = event.target.matches("input, textarea") && !form.contains(event.target) && event.target.value;
  const step = { z: event.shiftKey ? 1 : -1, y: 1 }[event.key?.toLowerCase()];
  if (!step || !(event.ctrlKey || event.metaKey) || hasOwnUndo || event.target.closest("dialog")) return;
  event.preventDefault();
  travel(step);
});

// A reply leads elsewhere after a save, or to the sign-in form, which leads back here.
document.addEventListener("htmx:beforeOnLoad", ({ detail: { xhr } }) => {
  if (!xhr.getResponseHeader("HX-Redirect")) return;
  if (xhr.getResponseHeader("Signed-Out")) wasSignedOut = true;
  else forget();
  allowLeaving();
});

// An export takes the draft with it, and Back brings it here again.
form.addEventListener("submit", allowLeaving);
addEventListener("pagehide", remember);
addEventListener("beforeunload", (event) => {
  if ($("save") && isUnsaved() && !mayLeave) event.preventDefault();
});
// Not before htmx listens for the count, or Firefox would lose the draft.
document.addEventListener("DOMContentLoaded", recall);
