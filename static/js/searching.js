// Turns each <select data-search> into a box to type in. The hidden select still holds the choice.

function makeSearchable(select, number) {
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const box = make("span", { className: `searching ${select.className}` });
  const list = make("span", { id: `found-${number}`, className: "menu-items", role: "listbox", ariaLabel: "Matches", hidden: true, tabIndex: -1 });
  const blank = [...select.options].find((option) => !option.value);
  const input = make("input", { role: "combobox", ariaExpanded: false, ariaAutoComplete: "list", autocomplete: "off", placeholder: blank?.text ?? "" });
  for (const name of ["id", "aria-label", "required"].filter((name) => select.hasAttribute(name))) {
    input.setAttribute(name, select.getAttribute(name));
    select.removeAttribute(name);
  }
  input.setAttribute("aria-controls", list.id);
  select.hidden = true;
  select.after(box);
  box.append(input, list);

  const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
  let found = [], active = 0;

  function open(search) {
    const words = plain(search).split(/\s+/);
    found = [...select.options].filter(({ value, text }) => value && words.every((word) => plain(text).includes(word)));
    list.replaceChildren(...found.map(row));
    if (!found.length) list.append(make("span", { role: "option", ariaDisabled: true, textContent: `Nothing matches “${search}”` }));
    [list.hidden, input.ariaExpanded] = [false, true];
    highlight(Math.max(found.findIndex((option) => option.selected), 0));
  }

  function row(option, place) {
    const item = make("span", { id: `${list.id}-${place}`, role: "option", onclick: () => choose(option) });
    item.append(make("span", { className: "truncate", textContent: option.text }), make("small", { textContent: option.parentElement.label ?? "" }));
    return item;
  }

  function highlight(place) {
    active = (place + found.length) % found.length;
    found.forEach((_, each) => (list.children[each].ariaSelected = each === active));
    input.setAttribute("aria-activedescendant", list.children[active]?.id ?? "");
    list.children[active]?.scrollIntoView({ block: "nearest" });
  }

  function choose(option) {
    const isNew = option && !option.selected;
    if (isNew) option.selected = true;
    [list.hidden, input.ariaExpanded] = [true, false];
    input.removeAttribute("aria-activedescendant");
    input.value = select.value ? select.selectedOptions[0].text : "";
    if (isNew) for (const type of ["input", "change"]) select.dispatchEvent(new Event(type, { bubbles: true }));
  }

  input.addEventListener("click", () => (input.select(), open("")));
  input.addEventListener("input", (event) => (event.stopPropagation(), open(input.value)));
  // Leaving the box keeps a name that was typed whole, and otherwise the earlier choice.
  input.addEventListener("blur", () => choose(input.value ? found.find(({ text }) => !list.hidden && text === input.value && text !== select.selectedOptions[0]?.text) : blank));
  list.addEventListener("mousedown", (event) => event.preventDefault());
  list.addEventListener("click", (event) => event.preventDefault()); // inside a label, it would open again
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) list.hidden ? open("") : highlight(active + step);
    else if (!list.hidden && ["Enter", "Escape"].includes(event.key)) choose(event.key === "Enter" && found[active]);
    else return;
    event.preventDefault();
  });
  addEventListener("pageshow", () => setTimeout(() => list.hidden && choose())); // Back puts the select's choice back
  choose();
}

let searchable = 0;
htmx.onLoad((root) => root.querySelectorAll("select[data-search]:not([hidden])").forEach((each) => makeSearchable(each, searchable++)));
