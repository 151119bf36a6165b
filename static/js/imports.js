// Shows how much of an upload has been sent, and lets it be stopped.
document.addEventListener("htmx:xhr:progress", ({ target, detail }) => {
  const bar = target.querySelector(".sending progress");
  if (bar && detail.lengthComputable) bar.value = Math.max(bar.value, detail.loaded / detail.total);
});

document.addEventListener("click", ({ target }) => {
  const form = target.closest("[data-stops-upload]")?.form;
  if (!form) return;
  htmx.trigger(form, "htmx:abort");
  form.querySelector("progress").value = 0;
});

// Files can be dropped anywhere on the page.
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") document.querySelector(".upload [type=file]").files = event.dataTransfer.files;
  });
}
