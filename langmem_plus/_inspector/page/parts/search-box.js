// A search box whose text lives in the address. It stays while its list is redrawn, so typing is never interrupted.
import { el } from "../dom.js";
import { go, refresh } from "../route.js";

const PAUSE_MS = 150;

export class SearchBox {
  #input = el("input", { type: "search", autocomplete: "off", spellcheck: false });
  #submit = el("button.primary");
  #holder;
  #timer;

  /** `field` is the route's field for the text, and `resets` the other changes that a new search makes. */
  constructor(holder, field, resets) {
    this.#holder = holder;
    this.field = field;
    const search = (replace) => {
      clearTimeout(this.#timer);
      return go({ [field]: this.#input.value, ...resets }, { replace });
    };
    this.#input.addEventListener("input", () => {
      clearTimeout(this.#timer);
      if (this.#submit.hidden) this.#timer = setTimeout(() => search(true), PAUSE_MS);
    });
    const onsubmit = async (event) => {
      event.preventDefault();
      const isRepeated = this.#input.value === this.searched;
      await (isRepeated ? refresh() : search(this.#submit.hidden));
    };
    holder.append(el("form.search", { role: "search", onsubmit }, this.#input, this.#submit));
  }

  /** With a `submit` label it searches on Enter, and otherwise as one types. Without `options` it is hidden. */
  show(route, options, cause) {
    this.#holder.hidden = !options;
    this.#input.placeholder = this.#input.ariaLabel = options?.label ?? "";
    this.#submit.hidden = !options?.submit;
    this.#submit.textContent = options?.submit ?? "";
    this.searched = route[this.field];
    if (cause === "link" || cause === "history") {
      clearTimeout(this.#timer);
      this.#input.value = this.searched;
    }
  }

  /** Returns whether it could. */
  focus() {
    this.#input.focus();
    return document.activeElement === this.#input;
  }
}
