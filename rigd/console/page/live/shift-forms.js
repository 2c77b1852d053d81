// Signing in, handing over, and saying why the rig changed.

import { field, h, update } from "../shared/dom.js";
import { toast } from "../shared/toast.js";

export class ShiftForms {
  #operator = h("input", { required: true, autocomplete: "off" });
  #consent = h("input", { autocomplete: "off" });
  #reason = h("input", { required: true, autocomplete: "off" });
  #heading = h("h2");
  #submit = h("button.primary");
  #changes = h("ul");
  #signIn = h(
    "form.panel",
    { onsubmit: (event) => this.#send(event, this.#signInCommand()) },
    this.#heading,
    field("Operator ID", this.#operator),
    field("Consent reference (optional)", this.#consent),
    this.#submit,
  );
  #explain = h(
    "form.panel",
    {
      onsubmit: (event) => this.#send(event, ["explain_revision", { reason: this.#reason.value }]),
    },
    h("h2", "The rig has changed"),
    this.#changes,
    field("Why?", this.#reason),
    h("button.primary", "Log the reason"),
  );
  #wantsHandOver = false;
  element = h(".forms", this.#signIn, this.#explain);

  constructor(station) {
    this.station = station;
  }

  /** Gives the keyboard to the operator's field. */
  open() {
    this.#wantsHandOver = Boolean(this.station.status.shift);
    this.render(this.station.status);
    this.#operator.focus();
  }

  close() {
    this.#wantsHandOver = false;
  }

  render({ state, shift }) {
    const wasHidden = this.#signIn.hidden || !this.#heading.textContent;
    this.#signIn.hidden = !(state === "idle" || (shift && this.#wantsHandOver));
    update(this.#heading, shift ? `Take over from ${shift.operator}` : "Sign in");
    update(this.#submit, shift ? "Hand over" : "Start the shift");
    if (wasHidden && !this.#signIn.hidden) this.#operator.focus();
    this.#explain.hidden = !shift?.unexplained_changes.length;
    update(
      this.#changes,
      shift?.unexplained_changes.map((change) => h("li", change)),
    );
  }

  #signInCommand() {
    const values = {
      operator: this.#operator.value.trim(),
      consent: this.#consent.value.trim() || null,
    };
    return [this.station.status.shift ? "hand_over" : "start_shift", values];
  }

  async #send(event, [command, values]) {
    event.preventDefault();
    if (!(await this.station.command(command, values))) return;
    if (command === "hand_over") toast(`${values.operator} has taken over.`, "good");
    event.target.reset();
    document.activeElement.blur();
    this.close();
  }
}
