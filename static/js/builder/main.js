// The builder page: saving, exporting, and the ranges beside numbers and dates.

import { $, form } from "./counting.js";
import "./history.js";
import "./clauses.js";
import "./dragging.js";
import { applyDialog } from "./dialogs.js";

const spans = new Map();
const sampleHelp = [...($("sample-outcome")?.children ?? [])].map((element) => element.cloneNode(true));
let sampled;

async function spanOf(field) {
  const reply = await fetch(`${form.dataset.span}?${new URLSearchParams({ field })}`);
  return reply.ok ? (await reply.json()).span : "";
}

// A sample that was taken of an earlier draft says nothing about this one.
function clearSample() {
  if ($("clauses").dataset.text !== sampled) $("sample-outcome")?.replaceChildren(...sampleHelp);
  sampled = $("clauses").dataset.text;
}

function refresh() {
  clearSample();
  const blocked = "blocked" in $("clauses").dataset;
  for (const id of ["save", "export", "exporting"].filter($)) $(id).disabled = blocked;
  for (const element of form.querySelectorAll(".span")) {
    const { field } = element.dataset;
    if (!spans.has(field)) spans.set(field, spanOf(field).catch(() => ""));
    spans.get(field).then((span) => (element.textContent = span));
  }
}

function showSaveProblem({ detail: { xhr } }) {
  const problem = $("save-problem");
  if (xhr.status === 409) problem.innerHTML = xhr.responseText;
  else problem.textContent = `Not saved. ${reasonFor(xhr)}`;
  problem.hidden = false;
  htmx.process(problem);
  if (!$("name").value.trim()) $("name").focus();
}

if ($("save")) {
  for (const source of [$("save"), $("save-problem")]) {
    for (const failure of ["htmx:sendError", "htmx:responseError"]) {
      source.addEventListener(failure, (event) => {
        event.stopPropagation();
        showSaveProblem(event);
      });
    }
  }
  document.addEventListener("keydown", async (event) => {
    const inHeading = event.key === "Enter" && event.target.closest(".naming input");
    if (!inHeading && !(event.key?.toLowerCase() === "s" && (event.ctrlKey || event.metaKey))) return;
    event.preventDefault();
    if (!(await applyDialog())) $("save").click();
  });
}

document.body.addEventListener("audience:counted", refresh);
refresh();
