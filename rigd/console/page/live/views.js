// Record and Shift check. They follow the station, so that a pedal is all that an operator needs.

import { h, update } from "../shared/dom.js";
import { badge, icon } from "../shared/icons.js";
import { describe } from "./banner.js";
import { CheckView } from "./check-view.js";
import { pullPreviews } from "./previews.js";
import { RecordView } from "./record-view.js";
import { Sounds } from "./sounds.js";
import { Station } from "./station.js";

const RESULTS_SHOWN_MS = 4000;

export function liveViews(tunes) {
  const station = new Station();
  const sounds = new Sounds(tunes);
  const views = { record: new RecordView(station), check: new CheckView(station) };
  const shown = () => Object.values(views).find((view) => view.isShown);
  const who = h("span.who");
  document.querySelector("#session").append(who, sounds.button);

  station.listen((status, earlier) => {
    sounds.announce(status, earlier);
    showHeader(station, who, !shown());
  });
  station.listen(viewChooser(shown));
  station.follow();
  pullPreviews(() => (station.status && shown()?.wall.tiles) || new Map());
  return views;
}

/** Goes to the view for the station's new state, unless somebody is in Review. */
function viewChooser(shown) {
  const go = (name) => shown() && location.replace(`#${name}`);
  const leaveResults = () => document.activeElement.matches("input") || go("record");
  let state = null;
  let timer;
  return (status) => {
    if (!status || status.state === state) return;
    const was = state;
    state = status.state;
    clearTimeout(timer);
    if (state === "idle" || state === "checking") go("check");
    if (state === "recording") go("record");
    if (state === "ready" && was && was !== "recording")
      timer = setTimeout(leaveResults, RESULTS_SHOWN_MS);
  };
}

function showHeader(station, who, showsState) {
  const { status } = station;
  const { tone, shape, word } = describe(station);
  document.title = [word, status?.station, "rigd"].filter(Boolean).join(" · ");
  if (status) update(document.querySelector("#place"), status.station);
  update(
    who,
    showsState && badge(tone, shape, `Station: ${word.toLowerCase()}`),
    status?.shift?.held_out && badge("info", "flag", "Held out"),
    status?.shift && h("span.operator", icon("person"), status.shift.operator),
  );
}
