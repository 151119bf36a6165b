// The buttons, the menu and the keys of each clause.

import { $, edit, form } from "./counting.js";
import { paste, pickSubject, pickValues, placeOf, valuesOf } from "./picker.js";
import { Popover } from "./popover.js";

const menu = new Popover($("clause-menu"));
const item = (value) => menu.panel.querySelector(`[value=${value}]`);
const keyOf = (element) => element.closest(".clause, .role, .block").id;
const isExcluded = (element) => $("exclude").contains(element);

export function report(reason) {
  if (reason && $("retry").hidden) showTrouble(reason);
}

// Takes the user to their next step, unless they have gone somewhere else meanwhile.
export async function act(...parts) {
  const from = document.activeElement;
  const reason = await edit(...parts);
  const next = $($("clauses").dataset.focus);
  if (reason || !next || ![from, document.body].includes(document.activeElement)) return report(reason);
  next.focus();
  if (next.dataset.picks === "values") pickValues(next);
}

function openMenu(button) {
  item("switch").textContent = button.closest(".clause").matches(".off") ? "Switch on" : "Switch off";
  item("move").textContent = isExcluded(button) ? "Move to Include" : "Move to Exclude";
  const isStep = button.closest(".clause").dataset.kind === "step";
  item("switch").hidden = item("wrap").hidden = isStep;
  item("move").hidden = isStep || Boolean(button.closest(".where"));
  menu.open(button);
}

form.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  const [key, data] = [keyOf(button), button.dataset];
  if (data.do) act(data.do, key);
  if (data.picks === "values") pickValues(button);
  else if (data.picks) pickSubject(button, (...choice) => act(data.picks, key, ...choice));
  if ("menu" in data) openMenu(button);
  if ("everyone" in data) act("add", key, "everyone:");
  if (data.unpick) unpick(button.closest(".rule"), data.unpick);
});

function unpick(rule, index) {
  rule.querySelector(".pick").focus();
  if (valuesOf(rule).length) edit("unpick", ...placeOf(rule), valuesOf(rule).at(index));
}

form.addEventListener("keydown", (event) => {
  const { target, key } = event;
  const direction = { ArrowUp: "up", ArrowDown: "down" }[key];
  const moves = target.matches(".grip") || (event.altKey && !target.matches("select"));
  const isTyping = /^\S$/.test(key) && !event.ctrlKey && !event.metaKey;
  if (direction && moves && target.closest(".clause")) act(direction, keyOf(target));
  else if (target.matches(".pick") && key === "Backspace") unpick(target.closest(".rule"), -1);
  else if (target.matches(".pick") && isTyping) pickValues(target, key);
  else if (!(key === "Enter" && target.matches("input, select"))) return;
  event.preventDefault();
});

document.addEventListener("paste", (event) => {
  const focused = document.activeElement;
  if (!event.defaultPrevented && focused.matches(".pick")) paste(event, placeOf(focused)).then(report);
});

// A map gives a place as "52.52, 13.405".
form.addEventListener("input", ({ target }) => {
  const pair = target.ariaLabel === "Latitude" && target.value.match(/^[\s(]*(-?\d+\.\d+)\s*,\s*([-\d.]*)[\s)]*$/);
  if (!pair) return;
  const longitude = target.nextElementSibling;
  [, target.value, longitude.value] = pair;
  longitude.dataset.changed = "";
  longitude.focus();
});

menu.panel.addEventListener("click", ({ target }) => {
  const verb = target.closest("button")?.value;
  if (!verb) return;
  const destination = verb === "move" ? [isExcluded(menu.anchor) ? "include" : "exclude", ""] : [];
  menu.close();
  act(verb, keyOf(menu.anchor), ...destination);
});

menu.panel.addEventListener("keydown", (event) => stepThrough([...menu.panel.querySelectorAll("button:not([hidden])")], event));

document.addEventListener("click", ({ target }) => {
  const text = target.closest("[data-add-clause]")?.dataset.addClause;
  if (text) edit("narrow", text).then(report);
});
