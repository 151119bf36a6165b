// A panel beside a button. It lives outside the part of the page that replies replace, so it stays open.

import { $ } from "./counting.js";

const GAP = 4;

export class Popover {
  constructor(panel) {
    this.panel = panel;
    document.addEventListener("pointerdown", ({ target }) => panel.contains(target) || this.close(false));
    document.body.addEventListener("audience:counted", () => this.isOpen && (this.anchor ? this.place() : this.close()));
    panel.addEventListener("keydown", (event) => {
      if (event.key === "Escape" || event.key === "Tab") this.close();
    });
  }

  get isOpen() {
    return !this.panel.hidden;
  }

  get anchor() {
    return $(this.anchorId);
  }

  open(button) {
    this.anchorId = button.id;
    this.panel.hidden = false;
    this.place();
    this.panel.querySelector("input, button").focus();
  }

  close(refocus = true) {
    if (this.isOpen && refocus) this.anchor?.focus();
    this.panel.hidden = true;
  }

  place() {
    // Values make their row longer as they are chosen, so their panel hangs from the operator.
    const { left } = (this.anchor.closest(".rule")?.querySelector("select") ?? this.anchor).getBoundingClientRect();
    const { bottom, right } = this.anchor.getBoundingClientRect();
    const start = this.panel.role === "menu" ? right - this.panel.offsetWidth : left;
    const furthest = document.documentElement.clientWidth - this.panel.offsetWidth - 2 * GAP;
    this.panel.style.left = `${Math.max(Math.min(start, furthest), 0) + scrollX}px`;
    this.panel.style.top = `${bottom + GAP + scrollY}px`;
  }
}
