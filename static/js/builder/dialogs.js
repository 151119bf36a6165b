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

async function applyText() {
  const reason = await edit("text", $("text").value);
  $("text-problem").textContent = reason ?? "";
  if (!reason) return $("text-dialog").close();
  $("text").focus();
  const position = reason.match(/position (\d+)/)?.[1];
  if (position) $("text").setSelectionRange(position - 1, position);
  return reason;
}

async function applyValues() {
  $("values-dialog").close();
  const reason = await edit("values", ...place, ...$("values").value.split("\n"));
  report(reason);
  return reason;
}

// Resolves once the page shows what was typed in the open dialog, if any, or else to the reason why it does not.
export async function applyDialog() {
  if ($("text-dialog").open) return applyText();
  if ($("values-dialog").open) return applyValues();
}

for (const dialog of [$("text-dialog"), $("values-dialog")]) {
  dialog.addEventListener("submit", (event) => {
    event.preventDefault();
    applyDialog();
  });
}

$("text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form.requestSubmit();
});

form.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-all-values]")) return;
  place = placeOf(target);
  $("values").value = valuesOf(target.closest(".rule")).join("\n");
  $("values-dialog").showModal();
});

if ("opensAtOnce" in $("text-dialog").dataset) openText();
