// Dragging a clause to another place. The server makes the move.

import { act } from "./clauses.js";
import { form } from "./counting.js";

let dragged;

function mark(element, name) {
  form.querySelector("[data-drop]")?.removeAttribute("data-drop");
  element?.setAttribute("data-drop", name);
}

// Where a drop would land: the group, the clause that it would go before, and where to draw the line.
function destination({ target, clientY }) {
  const strip = target.closest(".line, .foot, .start");
  if (!dragged || !strip || dragged.contains(strip)) return null;
  const owner = strip.parentElement;
  if (!strip.matches(".line")) return { group: owner, strip, side: "above" };
  const { top, height } = strip.getBoundingClientRect();
  const parent = owner.parentElement.closest("[data-group]");
  if (parent && clientY < top + height / 2) return { group: parent, before: owner, strip, side: "above" };
  if (owner.dataset.group) return { group: owner, before: owner.querySelector(".clause"), strip, side: "below" };
  return { group: parent, before: owner.nextElementSibling, strip, side: "below" };
}

form.addEventListener("dragstart", (event) => {
  if (!event.target.matches?.(".grip")) return;
  dragged = event.target.closest(".clause");
  event.dataTransfer.effectAllowed = "move";
  event.dataTransfer.setData("application/x-clause", dragged.id);
  event.dataTransfer.setDragImage(dragged, 12, 18);
});

form.addEventListener("dragover", (event) => {
  const place = destination(event);
  mark(place?.strip, place?.side);
  if (place) event.preventDefault();
});

form.addEventListener("drop", (event) => {
  const place = destination(event);
  if (!place) return;
  event.preventDefault();
  act("move", dragged.id, place.group.id, place.before?.id ?? "");
});

form.addEventListener("dragend", () => {
  dragged = null;
  mark(null);
});
