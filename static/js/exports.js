// Starts the download of a file that has just been made, once: a reload must not take it again.

function downloadNewFile() {
  const link = document.querySelector("a[data-downloads]");
  if (!link) return;
  delete link.dataset.downloads;
  link.click();
  if (location.search === "?download") history.replaceState(null, "", location.pathname);
}

downloadNewFile();
document.addEventListener("htmx:afterSwap", downloadNewFile);

// After Back or a reload the browser puts the form's choices back, but the figures are those it first came with.
addEventListener("pageshow", ({ persisted }) => {
  const choices = document.getElementById("choices");
  const isRestored = persisted || performance.getEntriesByType("navigation")[0].type !== "navigate";
  if (choices && isRestored) setTimeout(() => htmx.trigger(choices, "restored"));
});
