// What to do in this take, and how to set the scene for it.

import { h, select, update } from "../shared/dom.js";
import { words } from "../shared/format.js";
import { blurOnEnter } from "../shared/keys.js";

const LONG_INSTRUCTION = 60;

export class Brief {
  #input = h("input.instruction", {
    ariaLabel: "Instruction",
    placeholder: "Type the instruction for the next take",
    autocomplete: "off",
    oninput: () => (this.#isEdited = true),
    onkeydown: blurOnEnter,
  });
  #isEdited = false;
  #instruction = h("p.instruction");
  #heading = h(".heading");
  #details = h(".details");
  #reset = h("ol.reset", { ariaLabel: "Reset" });
  element = h(
    "section.brief",
    h(".task", this.#heading, this.#instruction, this.#input, this.#details),
    this.#reset,
  );

  constructor(station) {
    this.station = station;
  }

  get newTask() {
    return this.#isEdited && !this.#input.hidden ? this.#input.value.trim() : undefined;
  }

  edit() {
    this.#input.select();
  }

  render({ card, task, take }) {
    if (take) this.#isEdited = false;
    if (!this.#isEdited && this.#input.value !== task) this.#input.value = task;
    this.#input.hidden = Boolean(card || take);
    this.#instruction.hidden = !this.#input.hidden;
    const instruction = (take ? task : card?.instruction) || "No instruction";
    update(this.#instruction, instruction);
    this.#instruction.classList.toggle("long", instruction.length > LONG_INSTRUCTION);
    update(
      this.#heading,
      h("span.label", take ? "This take" : "Next take"),
      this.#chooser(card, take),
    );
    update(this.#details, card && details(card));
    this.#reset.hidden = Boolean(take) || !card?.reset_steps.length;
    update(this.#reset, card?.reset_steps.map(resetStep));
  }

  #chooser(card, take) {
    if (!card || card.cards.length < 2 || take) return card && h("span.card-id", card.id);
    const chooser = select(
      card.cards.map((id) => [id, id]),
      { ariaLabel: "Task card" },
    );
    chooser.options[card.cards.indexOf(card.id)]?.setAttribute("selected", "");
    chooser.onchange = () => {
      this.station.command("card", { id: chooser.value });
      chooser.blur();
    };
    return [chooser, h("kbd", { title: "Next card" }, "N")];
  }
}

function details({ variation, success }) {
  const chips = Object.entries(variation).map(([factor, level]) =>
    h("span.chip", h("span.quiet", words(factor)), h("b", level)),
  );
  return [chips, success && h("span.success", h("span.quiet", "Success: "), success)];
}

function resetStep({ text, photo }, index) {
  // The path is in the address only so that another card's photo is another address.
  const src = `/page/photos/${index}?${new URLSearchParams({ photo })}`;
  return h("li", h("span", text), photo && h("img", { src, alt: "How it should look" }));
}
