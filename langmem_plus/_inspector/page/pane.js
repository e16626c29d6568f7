// A part of the page that is filled from the server, and keeps its reader's place.
import { el, present } from "./dom.js";

export class Pane {
  #node;
  #key = null; // Names what it shows, or is about to.
  #shownKey = null;
  #subject = null;
  #ticket = 0;

  constructor(node) {
    this.#node = node;
    node.addEventListener("scroll", () => this.#saveScroll());
    addEventListener("pagehide", () => this.#saveScroll());
  }

  /**
   * Show what `draw` gives, unless that is there already. Resolves to whether it drew.
   *
   * `subject` is whose content it is, and of what kind: when that changes, the old content goes at once. `variant`
   * is the rest of what it depends on, such as the page: then the old content stays until the new has come.
   */
  async show({ subject, variant = [], cause }, draw) {
    const key = JSON.stringify([subject, variant]);
    if (key === this.#key && cause !== "refresh") return false;
    const isRedraw = key === this.#shownKey;
    this.#saveScroll();
    this.#key = key;
    if (JSON.stringify(subject) !== this.#subject) {
      this.#subject = JSON.stringify(subject);
      this.#shownKey = null;
      this.#fill(el("p.loading", "Loading…"));
    }
    const ticket = ++this.#ticket;
    this.#node.ariaBusy = "true";
    const content = await this.#attempt(draw);
    if (ticket !== this.#ticket) return false; // Something else has been asked for meanwhile.

    const scrolled = isRedraw ? this.#node.scrollTop : null;
    this.#fill(content);
    this.#shownKey = key;
    this.#node.ariaBusy = null;
    this.#scroll(scrolled ?? (cause === "history" ? sessionStorage.getItem(this.#node.id + key) : null));
    return true;
  }

  async #attempt(draw) {
    try {
      return await draw();
    } catch (error) {
      if (error instanceof TypeError) reportError(error); // A fault of the page's own belongs in the console too.
      return el("p.empty.failed", error.message);
    }
  }

  #fill(content) {
    const focused = this.#node.contains(document.activeElement) && document.activeElement;
    const unfolded = [...this.#node.querySelectorAll("details[open] > summary")].map((label) => label.dataset.key);
    this.#node.replaceChildren(...present(content));
    for (const label of this.#node.querySelectorAll("summary")) {
      label.parentNode.open = unfolded.includes(label.dataset.key);
    }
    if (!focused) return;
    const controls = [...this.#node.querySelectorAll("[data-key]")];
    const same = controls.find((control) => control.dataset.key === focused.dataset.key);
    (same ?? this.#node).focus({ preventScroll: true });
  }

  /** To where the reader was. On a first visit, to the element marked as the target, or the top. */
  #scroll(position) {
    this.#node.scrollTop = Number(position);
    const target = this.#node.querySelector(".target");
    if (position !== null || !target) return;
    target.scrollIntoView({ block: target.offsetHeight < this.#node.clientHeight ? "center" : "start" });
    target.focus({ preventScroll: true });
  }

  #saveScroll() {
    if (this.#shownKey) sessionStorage.setItem(this.#node.id + this.#shownKey, this.#node.scrollTop);
  }
}
