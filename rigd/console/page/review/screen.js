// One camera's video, held to the player's clock.
// Frame i lies at i / rate in the video, and was really taken at times_s[i].

import { h } from "../shared/dom.js";
import { icon } from "../shared/icons.js";

const SEEK_BEYOND_S = 0.3;
const CATCH_UP_PER_S = 4;
const GAP_S = 0.25;

export class Screen {
  constructor(episodeId, camera) {
    this.camera = camera;
    this.video = h("video", { muted: true, preload: "auto", playsInline: true });
    this.video.ariaLabel = `Video of camera ${camera.name}`;
    const note = h("span", "No frame here");
    this.video.onerror = () => (note.textContent = "This browser cannot play this video");
    const blank = h(".blank", icon("offline"), note);
    this.element = h(".preview", this.video, blank, h("span.name", camera.name));
    this.element.style.aspectRatio = camera.size.join("/");
    if (camera.times_s.length)
      this.video.src = `/api/episodes/${episodeId}/cameras/${camera.name}.mp4`;
  }

  get isWaiting() {
    return this.#isPlayable && (this.video.seeking || this.video.readyState < 2);
  }

  /** The last frame that was taken by then, or else the first. */
  indexAt(timeS) {
    const times = this.camera.times_s;
    let [low, high] = [0, times.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (times[middle] <= timeS) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /** Keeps the video at the player's time. `speed` is 0 while the player stands still. */
  follow(timeS, speed) {
    const { video, camera } = this;
    const index = this.indexAt(timeS);
    const sinceS = timeS - camera.times_s[index];
    const isNear = Math.abs(sinceS) < Math.max(GAP_S, 2 / camera.rate_hz);
    const isCutOff = (index + 0.5) / camera.rate_hz > video.duration; // As after a crash.
    const hasPicture = this.#isPlayable && isNear && !isCutOff;
    this.element.classList.toggle("live", hasPicture);
    if (!hasPicture) return video.pause();
    if (this.isWaiting) return;

    const frames = speed ? index + Math.min(1, Math.max(0, sinceS * camera.rate_hz)) : index + 0.5;
    const behindS = frames / camera.rate_hz - video.currentTime;
    const runs = speed && index < camera.times_s.length - 1;
    if (Math.abs(behindS) > (runs ? SEEK_BEYOND_S : 0.4 / camera.rate_hz) && (runs || !speed)) {
      video.currentTime = frames / camera.rate_hz;
    }
    if (!runs) return video.pause();
    video.playbackRate = speed * Math.min(2, Math.max(0.25, 1 + behindS * CATCH_UP_PER_S));
    // A pause interrupts a pending play, which is no failure.
    if (video.paused && !video.ended) video.play().catch(() => {});
  }

  destroy() {
    this.video.removeAttribute("src");
    this.video.load();
  }

  get #isPlayable() {
    return this.camera.times_s.length > 0 && !this.video.error;
  }
}
