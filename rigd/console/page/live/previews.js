// Pulls the newest pictures, one reply at a time, and only while they can be seen.

import { pause, request } from "../shared/api.js";

const PERIOD_MS = 33;
const IDLE_MS = 200;
const PATIENCE_MS = 3000;

/** Feeds pictures to `tiles()`: a Map of the cameras on screen, each with `showPicture`. */
export async function pullPreviews(tiles) {
  let afterUs = 0;
  for (;;) {
    if (document.hidden || !tiles().size) {
      await pause(IDLE_MS);
      continue;
    }
    const period = pause(PERIOD_MS);
    afterUs = await pull(afterUs, tiles).catch(() => pause(IDLE_MS).then(() => 0));
    await period;
  }
}

async function pull(afterUs, tiles) {
  const askedMs = performance.now();
  const response = await request(`/page/previews?after_us=${afterUs}`, {}, PATIENCE_MS);
  const body = await response.arrayBuffer();
  let offset = 4 + new DataView(body).getUint32(0);
  const header = JSON.parse(new TextDecoder().decode(body.slice(4, offset)));
  // The two machines share no clock. The reply left no earlier than this, so no age is too low.
  const sentMs = askedMs + header.waited_ms;
  const shown = header.pictures.map(async ({ camera, age_ms, bytes, corners }) => {
    const jpeg = new Blob([body.slice(offset, (offset += bytes))], { type: "image/jpeg" });
    const bitmap = await createImageBitmap(jpeg);
    tiles()
      .get(camera)
      ?.showPicture(bitmap, corners, sentMs - age_ms);
    bitmap.close();
  });
  await Promise.all(shown);
  return header.after_us;
}
