// Puts the views behind their tabs, and gives the keys to the one that is shown.

import { ReviewView } from "./review/view.js";
import { SecondReviewView } from "./review/second-view.js";
import { liveViews } from "./live/views.js";
import { get, pause } from "./shared/api.js";
import { h } from "./shared/dom.js";
import { listenForKeys } from "./shared/keys.js";

const RETRY_MS = 1000;

async function loadSetup() {
  for (;;) {
    try {
      return await get("/page/setup");
    } catch {
      await pause(RETRY_MS);
    }
  }
}

// The token has become a cookie, and should not stay on the screen or go into a bookmark.
history.replaceState(null, "", location.pathname + location.hash);

const setup = await loadSetup();
const views = {
  ...(setup.live ? liveViews(setup.tunes) : {}),
  review: new ReviewView(),
  second: new SecondReviewView(),
};
const names = Object.keys(views);
const tabs = names.map((name) => h("a", { href: `#${name}` }, views[name].title));
let shown = null;

function route() {
  const [wanted, argument] = location.hash.slice(1).split("/");
  const name = names.includes(wanted) ? wanted : names[0];
  if (shown !== views[name]) {
    shown?.hide();
    shown = views[name];
    document.querySelector("main").replaceChildren(shown.element);
    tabs.forEach((tab, index) => (tab.ariaCurrent = names[index] === name ? "page" : null));
  }
  shown.show(argument);
}

function nextView() {
  location.hash = names[(names.findIndex((name) => views[name] === shown) + 1) % names.length];
}

document.querySelector("#tabs").append(...tabs, h("kbd", { title: "Next view" }, "V"));
if (!setup.live) document.querySelector("#place").textContent = setup.store;
addEventListener("hashchange", route);
listenForKeys(() => [...shown.actions(), { key: "v", run: nextView }]);
route();
