// The keys that stand in for a pedal. The daemon decides what each does; this only names them.

export function takeActions(station) {
  const { status } = station;
  const press = (key, label, action, primary) => {
    return { key, label, primary, run: () => station.command("press", { action }) };
  };
  switch (status?.state) {
    case "recording":
      return [
        press("s", "Success", "success"),
        press("f", "Failure", "failure"),
        press("d", "Discard", "discard", Boolean(status.take.lost)),
        { key: "m", label: "Mark", run: () => station.command("mark") },
      ];
    case "ready":
      return [press(" ", "Start", "start", true), ...relabelActions(status, press)];
    case "blocked":
      return [
        press(" ", status.check_is_due && "Check again", "start", true),
        ...relabelActions(status, press),
      ];
    default:
      return [];
  }
}

function relabelActions({ awaits_label, episodes }, press) {
  if (awaits_label) {
    return [press("s", "It succeeded", "success"), press("f", "It failed", "failure")];
  }
  const last = episodes.at(-1);
  if (!last?.outcome || last.saved === false) return [];
  return [
    press("l", `Relabel last as ${last.outcome === "success" ? "failure" : "success"}`, "flip"),
  ];
}
