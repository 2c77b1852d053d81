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

  let wanted = null;
  let timer;
  station.listen((status, earlier) => {
    sounds.announce(status, earlier);
    showHeader(station, who, !shown());
    if (!status || status.state === wanted) return;
    const [was, go] = [wanted, (name) => shown() && location.replace(`#${name}`)];
    wanted = status.state;
    clearTimeout(timer);
    if (wanted === "idle" || wanted === "checking") go("check");
    else if (wanted === "recording") go("record");
    else if (wanted === "ready" && was === "checking")
      timer = setTimeout(go, RESULTS_SHOWN_MS, "record");
  });
  station.follow();
  pullPreviews(() => (station.status && shown()?.wall.tiles) || new Map());
  return views;
}

function showHeader(station, who, showsState) {
  const { status } = station;
  const { tone, shape, word } = describe(station);
  document.title = [word, status?.station, "rigd"].filter(Boolean).join(" · ");
  if (status) update(document.querySelector("#place"), status.station);
  update(
    who,
    showsState && badge(tone, shape, word),
    status?.shift && h("span.operator", icon("person"), status.shift.operator),
  );
}
