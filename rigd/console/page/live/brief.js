// What to do in this take, and how to set the scene for it.

import { h, select, update } from "../shared/dom.js";
import { words } from "../shared/format.js";
import { badge } from "../shared/icons.js";
import { blurOnEnter } from "../shared/keys.js";

const LONG_INSTRUCTION = 60;
const TYPING_MS = 600;

export class Brief {
  #input = h("input.instruction", {
    ariaLabel: "Instruction",
    placeholder: "Type the instruction for the next take",
    autocomplete: "off",
    oninput: () => this.#sendSoon(),
    onchange: () => this.#send(),
    onkeydown: blurOnEnter,
  });
  #timer;
  #instruction = h("p.instruction");
  #heading = h(".heading");
  #details = h(".details");
  #reset = h("ol.reset", { ariaLabel: "Reset" });
  #photos = h(".photos");
  element = h(
    "section.brief",
    h(".task", this.#heading, this.#instruction, this.#input, this.#details),
    this.#reset,
    this.#photos,
  );

  constructor(station) {
    this.station = station;
  }

  actions({ card, cards }) {
    const id = cards[(cards.indexOf(card?.id) + 1) % cards.length];
    const next = { key: "n", run: () => this.station.command("card", { id }) };
    const type = { key: "t", label: "Type an instruction", run: () => this.#edit() };
    return id === card?.id ? [type] : [type, next];
  }

  render(status) {
    const { card, task, take, shift } = status;
    if (take) this.#input.blur();
    const isTyping = document.activeElement === this.#input;
    if (!isTyping) this.#input.value = card ? "" : task;
    this.#input.hidden = !isTyping && Boolean(card || take || !shift);
    this.#instruction.hidden = !this.#input.hidden;
    update(this.#instruction, task || "No instruction");
    this.#instruction.classList.toggle("long", task.length > LONG_INSTRUCTION);
    update(
      this.#heading,
      h("span.label", take ? "This take" : "Next take"),
      this.#chooser(status),
      shift && !task && badge("warn", "flag", "With no instruction, a take is flagged"),
    );
    update(this.#details, card && details(card));
    const steps = card && !take ? card.reset_steps : [];
    this.#reset.hidden = !steps.length;
    update(
      this.#reset,
      steps.map(({ text }) => h("li", h("span", text))),
    );
    update(this.#photos, steps.map(startPhoto));
  }

  #edit() {
    this.#input.hidden = false;
    this.#input.focus();
    this.#input.select();
  }

  /** Sends the instruction as it is typed, since the operator may touch the pedal next. */
  #sendSoon() {
    clearTimeout(this.#timer);
    if (this.#input.value.trim()) this.#timer = setTimeout(() => this.#send(), TYPING_MS);
  }

  #send() {
    clearTimeout(this.#timer);
    const text = this.#input.value.trim();
    if (text !== this.station.status?.task) this.station.command("task", { text: text || null });
  }

  #chooser({ card, cards, take }) {
    const ids = card ? cards : ["", ...cards];
    if (take || ids.length < 2) return card && h("span.card-id", card.id);
    const options = ids.map((id) => [id, id || "No card"]);
    const chooser = select(options, { ariaLabel: "Task card" });
    const chosen = ids.indexOf(card?.id ?? "");
    chooser.options[chosen]?.setAttribute("selected", "");
    chooser.onchange = async () => {
      chooser.blur();
      if (!(await this.station.command("card", { id: chooser.value }))) {
        chooser.selectedIndex = chosen;
      }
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

function startPhoto({ photo }, index) {
  // The path is in the address only so that another card's photo is another address.
  const src = `/page/photos/${index}?${new URLSearchParams({ photo })}`;
  return photo && h("img", { src, alt: `How it should look after step ${index + 1}` });
}
