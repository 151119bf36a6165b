// Moves a priority group's levels, by mouse or keyboard. The form sends them in the order of its rows.

const form = () => document.getElementById("levels");
const isSaving = () => form().classList.contains("htmx-request");
let dragged, startedBefore;

function save(row) {
  const name = row.querySelector("th").textContent;
  document.getElementById("moved").textContent = `${name} is now level ${row.sectionRowIndex + 1}.`;
  document.getElementById("new-level").value = "";
  form().requestSubmit();
}

document.addEventListener("keydown", (event) => {
  const row = event.target.closest(".grip")?.closest("tr");
  if (!row || !["ArrowUp", "ArrowDown"].includes(event.key)) return;
  event.preventDefault();
  const isUp = event.key === "ArrowUp";
  const neighbour = isUp ? row.previousElementSibling : row.nextElementSibling;
  if (!neighbour || isSaving()) return;
  // The neighbour moves, since moving the row itself would take the focus from it.
  row[isUp ? "after" : "before"](neighbour);
  save(row);
});

document.addEventListener("dragstart", (event) => {
  if (!event.target.matches?.(".grip") || isSaving()) return;
  dragged = event.target.closest("tr");
  startedBefore = dragged.nextElementSibling;
  event.dataTransfer.setData("text/plain", "");
  event.dataTransfer.setDragImage(dragged, 24, 24);
  dragged.classList.add("dragged");
});

document.addEventListener("dragover", (event) => {
  const row = dragged && event.target.closest?.(".ranking tbody tr");
  if (!row) return;
  event.preventDefault();
  if (row !== dragged) row[row.rowIndex < dragged.rowIndex ? "before" : "after"](dragged);
});

document.addEventListener("dragenter", (event) => dragged && event.preventDefault());
document.addEventListener("drop", (event) => dragged && event.preventDefault());

document.addEventListener("dragend", (event) => {
  if (!dragged) return;
  dragged.classList.remove("dragged");
  if (event.dataTransfer.dropEffect === "none") dragged.parentNode.insertBefore(dragged, startedBefore);
  else if (dragged.nextElementSibling !== startedBefore) save(dragged);
  dragged = null;
});
