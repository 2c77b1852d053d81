// Choosing an outcome and a failure class, by key or by button.

import { h } from "../shared/dom.js";
import { actionButton } from "../shared/keys.js";

export const FAILURE_CLASSES = {
  operator_mistake: "Operator mistake",
  robot_fault: "Robot or communication fault",
  perception: "Perception",
  collision: "Collision or safety stop",
  task_failure: "Task failure",
  ambiguous: "Ambiguous",
};

/** The actions that set an outcome or a failure class. `choose` gets the labels that change. */
export function outcomeActions({ outcome, failure_class }, choose) {
  const outcomes = [
    ["s", "Success", "success"],
    ["f", "Failure", "failure"],
    ["n", "None", null],
  ];
  return {
    outcomes: outcomes.map(([key, label, value]) => ({
      key,
      label,
      pressed: outcome === value,
      run: () => choose({ outcome: value }),
    })),
    classes: Object.entries(FAILURE_CLASSES).map(([value, label], index) => ({
      key: String(index + 1),
      label,
      pressed: failure_class === value,
      run: () => choose({ outcome: "failure", failure_class: value }),
    })),
  };
}

export function outcomeButtons({ outcomes, classes }, showsClasses) {
  return [
    h(".choices", { role: "group", ariaLabel: "Outcome" }, outcomes.map(actionButton)),
    showsClasses &&
      h(
        ".choices.classes",
        { role: "group", ariaLabel: "Failure class" },
        classes.map(actionButton),
      ),
  ];
}
