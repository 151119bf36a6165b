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
