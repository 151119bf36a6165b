// The search box for fields, lists, audiences and values.

import { $, edit, form } from "./counting.js";
import { Popover } from "./popover.js";

const popover = new Popover($("picker"));
const [box, list] = [$("picker-search"), $("picker-choices")];
const PROMPTS = {
  subject: "Search fields, values and lists",
  properties: "Search properties and their values",
  events: "Search events and their values",
  values: "Search values",
};
let purpose, searching, cancelling;
let chosen = new Set();

const options = () => [...list.querySelectorAll("[role=option]:not([aria-disabled])")];
const active = () => list.querySelector(".active");

export const valuesOf = (rule) => JSON.parse(rule.querySelector("[name$='.many']").value || "[]");
export const placeOf = (element) => [element.closest(".clause").id, element.closest(".rule").dataset.slot];

// A spreadsheet puts a cell in quotes when it holds a line break, and doubles the quotes inside.
const cellsOf = (text) => (text.match(/"(?:[^"]|"")*"(?=[\t\r\n]|$)|[^\t\r\n]+/g) ?? []).map(unquoted);
const unquoted = (cell) => (/^".*"$/s.test(cell) ? cell.slice(1, -1).replaceAll('""', '"') : cell);

// A button says what its search offers.
const sourceOf = (button) => Object.fromEntries(new URLSearchParams(button.dataset.source));

// `onChoice` takes the subject and any value that the user chose.
export function pickSubject(button, onChoice) {
  const source = sourceOf(button);
  purpose = { onChoice, parameters: { ...source, editing: form.dataset.audience } };
  open(button, [PROMPTS[Object.keys(source)[0] ?? "subject"], "↑ ↓ to move, Enter to choose"], "");
}

export function pickValues(button, typed = "") {
  const rule = button.closest(".rule");
  // The menu has the operator at once; the server's reply may still be on its way.
  purpose = { place: placeOf(button), parameters: { ...sourceOf(button), operator: rule.querySelector("select").value } };
  chosen = new Set(valuesOf(rule));
  open(button, [PROMPTS.values, "Choose several, or paste a column."], typed);
}

export function paste(event, place) {
  event.preventDefault();
  return edit("pick", ...place, ...cellsOf(event.clipboardData.getData("text")));
}

function open(button, [placeholder, help], typed) {
  Object.assign(box, { placeholder, value: typed });
  $("picker-help").textContent = help;
  $("picker-done").textContent = purpose.place ? "Done" : "Cancel";
  list.ariaMultiSelectable = Boolean(purpose.place);
  list.replaceChildren();
  popover.open(button);
  search();
}

function search() {
  cancelling?.abort();
  cancelling = new AbortController();
  searching = load(cancelling.signal);
}

async function load(signal) {
  const url = `${form.dataset.search}?${new URLSearchParams({ ...purpose.parameters, search: box.value })}`;
  try {
    const reply = await fetch(url, { signal, headers: { "HX-Request": "true" } });
    const text = await reply.text();
    if (!reply.ok) throw new Error(reasonFor({ status: reply.status, responseText: text }));
    list.innerHTML = text;
  } catch (error) {
    if (signal.aborted) return;
    list.replaceChildren();
    $("picker-help").textContent = `The search failed. ${error.message}`;
  }
  markChosen();
  activate(options()[0]);
  $("picker").scrollIntoView({ block: "nearest" });
}

function markChosen() {
  if (purpose.place) for (const option of options()) option.ariaSelected = chosen.has(option.dataset.value);
}

function activate(option) {
  active()?.classList.remove("active");
  option?.classList.add("active");
  option?.scrollIntoView({ block: "nearest" });
  box.setAttribute("aria-activedescendant", option?.id ?? "");
}

function choose({ dataset: { subject, value } }) {
  if (!purpose.place) {
    popover.close();
    return purpose.onChoice(subject, ...(value === undefined ? [] : [value]));
  }
  const wasChosen = chosen.delete(value);
  if (!wasChosen) chosen.add(value);
  edit(wasChosen ? "unpick" : "pick", ...purpose.place, value);
  markChosen();
  box.select();
}

box.addEventListener("input", search);
$("picker-done").addEventListener("click", () => popover.close());

box.addEventListener("keydown", async (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing || !(step || event.key === "Enter")) return;
  event.preventDefault();
  if (step) return activate(options().at((options().indexOf(active()) + step) % options().length));
  // Enter chooses among the results for what is typed, however quickly it was typed.
  const awaited = searching;
  await awaited;
  if (awaited === searching && active()) choose(active());
});

box.addEventListener("paste", (event) => {
  if (!purpose.place || !/[\t\n]/.test(event.clipboardData.getData("text").trim())) return;
  popover.close();
  paste(event, purpose.place);
});

list.addEventListener("mousedown", (event) => event.preventDefault());
list.addEventListener("click", ({ target }) => {
  const option = target.closest("[role=option]:not([aria-disabled])");
  if (!option) return;
  activate(option);
  choose(option);
});
