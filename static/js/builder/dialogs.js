// Editing the audience as text, and a long choice of values as lines.

import { report } from "./clauses.js";
import { $, edit, form, shown } from "./counting.js";
import { placeOf, valuesOf } from "./picker.js";

let place;

function openText() {
  const { text, off, unfinished } = $("clauses").dataset;
  const dropped = [+off && `${off} switched-off`, +unfinished && `${unfinished} unfinished`].filter(Boolean);
  const plural = +off + +unfinished > 1 ? "s" : "";
  $("text-warning").textContent = `Applying the text drops ${dropped.join(" and ")} clause${plural}. You can undo it.`;
  $("text-warning").hidden = !dropped.length;
  $("text").value = text;
  $("text-dialog").showModal();
}

$("edit-as-text").addEventListener("click", async () => {
  await shown();
  $("text-problem").textContent = "";
  openText();
});

$("text-dialog").addEventListener("submit", async (event) => {
  event.preventDefault();
  const reason = await edit("text", $("text").value);
  $("text-problem").textContent = reason ?? "";
  if (!reason) return $("text-dialog").close();
  $("text").focus();
  const position = reason.match(/position (\d+)/)?.[1];
  if (position) $("text").setSelectionRange(position - 1, position);
});

$("text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form.requestSubmit();
});

form.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-all-values]")) return;
  place = placeOf(target);
  $("values").value = valuesOf(target.closest(".rule")).join("\n");
  $("values-dialog").showModal();
});

$("values-dialog").addEventListener("submit", (event) => {
  event.preventDefault();
  $("values-dialog").close();
  edit("values", ...place, ...$("values").value.split("\n")).then(report);
});

if ("opensAtOnce" in $("text-dialog").dataset) openText();
