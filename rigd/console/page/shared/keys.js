// An action is { key, label, run }: one key press, or one button that shows its key.

import { h } from "./dom.js";

const CAPS = { " ": "Space", arrowleft: "←", arrowright: "→", enter: "Enter" };
const TYPED_INTO = "textarea, select, input:not([type=checkbox], [type=range])";

export function listenForKeys(currentActions) {
  addEventListener("keydown", (event) => {
    const key = event.key?.toLowerCase();
    if (key === "escape") return event.target.blur();
    if (event.ctrlKey || event.altKey || event.metaKey || event.target.matches(TYPED_INTO)) return;
    if (key === "enter" && event.target.matches("a, button, summary")) return;
    const action = currentActions().find((each) => each.key === key);
    if (!action) return;
    event.preventDefault();
    // A pedal that types a key repeats it while it is held.
    if (!event.repeat || action.repeats) action.run();
  });
  // A button that kept the focus after a click would take the next Space or Enter for itself.
  addEventListener("click", (event) => event.detail && event.target.closest("a, button")?.blur());
}

export function actionButton({ key, label, run, primary, pressed }) {
  const properties = { type: "button", onclick: run, ariaPressed: pressed ?? null };
  const cap = key && h("kbd", { ariaHidden: true }, CAPS[key] ?? key.toUpperCase());
  return h(primary ? "button.primary" : "button", properties, cap, label);
}

/** Enter ends the typing, and gives the keys back to the view. */
export function blurOnEnter(event) {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  event.target.blur();
}
