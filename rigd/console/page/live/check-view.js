// Shift check: the steps, the cameras, and the forms that begin and end a shift.

import { h, update } from "../shared/dom.js";
import { checkSteps } from "./check-steps.js";
import { CheckTile } from "./check-tile.js";
import { LiveView } from "./live-view.js";
import { ShiftForms } from "./shift-forms.js";

const CONFIRM_MS = 4000;

export class CheckView extends LiveView {
  title = "Shift check";
  #steps = h("ol.steps.panel", { ariaLabel: "Steps of the check" });
  #askedToEndMs = -Infinity;

  constructor(station) {
    super(station, "check", (name) => new CheckTile(name));
    this.forms = new ShiftForms(station);
    this.body.append(h("aside", this.forms.element, this.#steps, this.keys), this.wall.element);
  }

  hide() {
    super.hide();
    this.forms.close();
  }

  describe() {
    const { status } = this.station;
    if (status?.state !== "ready") return super.describe();
    return { tone: "good", shape: "pass", word: "Ready", text: "The rig has passed its check." };
  }

  actions() {
    const { state, check_is_due } = this.station.status ?? {};
    const check = { key: "c", label: "Check again", run: () => this.station.command("check") };
    const record = { key: " ", label: "Go to Record", run: () => (location.hash = "record") };
    const shift = [
      { key: "h", label: "Hand over", run: () => this.forms.open() },
      this.#endShift(),
    ];
    const actions = {
      idle: [{ key: " ", run: () => this.forms.open() }],
      checking: shift,
      ready: [{ ...record, primary: true }, check, ...shift],
      blocked: [check_is_due ? { ...check, key: " ", primary: true } : check, ...shift],
      recording: [{ ...record, primary: true }],
    };
    return actions[state] ?? [];
  }

  render(status) {
    const mayRepeat = ["ready", "blocked"].includes(status.state);
    const again = mayRepeat ? (part) => this.station.command("check", { part }) : null;
    this.forms.render(status);
    this.#steps.hidden = !status.check;
    update(this.#steps, checkSteps(status, again));
  }

  /** Ends the shift at the second press, since a new one costs a whole check. */
  #endShift() {
    const isAsked = () => performance.now() - this.#askedToEndMs < CONFIRM_MS;
    const run = () => {
      if (isAsked()) this.station.command("end_shift");
      else this.#askedToEndMs = performance.now();
    };
    return { key: "e", label: isAsked() ? "Again, to end the shift" : "End shift", run };
  }
}
