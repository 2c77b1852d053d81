// Who is labelling. The browser remembers the name, and every change carries it.

import { field, h } from "../shared/dom.js";
import { blurOnEnter } from "../shared/keys.js";
import { toast } from "../shared/toast.js";

export class Reviewer {
  #input = h("input", { placeholder: "Your ID", autocomplete: "off" });
  element = field("Reviewing as", this.#input);

  constructor(onChange = () => {}) {
    this.#input.onkeydown = blurOnEnter;
    this.#input.onchange = () => {
      localStorage.setItem("reviewer", this.name);
      onChange();
    };
  }

  get name() {
    return this.#input.value.trim();
  }

  loadName() {
    this.#input.value = localStorage.getItem("reviewer") ?? "";
  }

  /** Asks for the name if there is none yet, and waits for it. */
  async ask() {
    while (!this.name) {
      toast("Say who you are, under “Reviewing as”. Then this will be saved.");
      this.#input.focus();
      await new Promise((resolve) =>
        this.#input.addEventListener("change", resolve, { once: true }),
      );
    }
    return this.name;
  }
}
