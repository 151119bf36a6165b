// Choosing several audiences in the list.

document.addEventListener("change", ({ target }) => {
  if (!target.closest(".choosing")) return;
  const boxes = [...document.getElementsByName("chosen")];
  const all = document.querySelector("[data-chooses-all]");
  if (target === all) boxes.forEach((box) => (box.checked = all.checked));
  const chosen = boxes.filter((box) => box.checked).length;
  all.checked = chosen === boxes.length;
  all.indeterminate = chosen > 0 && !all.checked;
  document.getElementById("chosen").textContent = `${chosen} chosen`;
});
