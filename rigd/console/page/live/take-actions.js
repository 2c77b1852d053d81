// What the keys do in each state. They are the keys of `rigd status --watch`.

/** `newTask()` gives the instruction that was typed for the next take, if any. */
export function takeActions(station, newTask) {
  const { status } = station;
  const action = (key, label, command, values) => ({
    key,
    label,
    run: () => station.command(command, values),
  });
  switch (status?.state) {
    case "recording":
      return [
        action("s", "Success", "stop", { outcome: "success" }),
        action("f", "Failure", "stop", { outcome: "failure" }),
        { ...action("d", "Discard", "stop", { outcome: "discard" }), primary: !!status.take.lost },
        action("m", "Mark", "mark", { text: "key" }),
      ];
    case "ready": {
      const run = () => station.command("start", { task: newTask() });
      return [{ key: " ", label: "Start", primary: true, run }, ...relabelActions(status, action)];
    }
    case "blocked":
      return [
        { ...action(" ", "Check again", "check"), primary: true },
        ...relabelActions(status, action),
      ];
    default:
      return [];
  }
}

function relabelActions({ episodes }, action) {
  const last = episodes.at(-1);
  if (last?.termination === "time_limit" && !last.outcome) {
    return [
      action("s", "Label last as success", "relabel_last", { outcome: "success" }),
      action("f", "Label last as failure", "relabel_last", { outcome: "failure" }),
    ];
  }
  if (!last?.outcome || last.saved === false) return [];
  const other = last.outcome === "success" ? "failure" : "success";
  return [action("l", `Relabel last as ${other}`, "relabel_last", { outcome: other })];
}
