// One camera's live picture, with what is drawn over it. An old picture is taken down.

import { colour } from "../shared/chart.js";
import { h, update } from "../shared/dom.js";
import { icon } from "../shared/icons.js";

const STALE_MS = 1000;
const MIN_WIDTH_PX = 640; // Small pictures are enlarged, so that lines and names stay sharp.

export class Preview {
  zones = []; // { name, polygon }, in shares of the picture.
  coverage = null; // Rows of cells, true where the board has been.
  #canvas = h("canvas", { role: "img" });
  #tags = h(".tags");
  #timer;

  constructor(name) {
    this.#canvas.ariaLabel = `Live picture of camera ${name}`;
    const blank = h(".blank", icon("offline"), "No picture");
    this.element = h(".preview", this.#canvas, blank, h("span.name", name), this.#tags);
  }

  get isLive() {
    return this.element.classList.contains("live");
  }

  tag(...badges) {
    update(this.#tags, badges);
  }

  showPicture(bitmap, corners, takenMs) {
    const lifeMs = takenMs + STALE_MS - performance.now();
    if (lifeMs <= 0) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.element.classList.remove("live"), lifeMs);
    this.element.classList.add("live");

    const isDrawnOn = this.coverage || this.zones.length || corners.length;
    const zoom = isDrawnOn ? Math.max(1, MIN_WIDTH_PX / bitmap.width) : 1;
    const [width, height] = [bitmap.width, bitmap.height].map((px) => Math.round(px * zoom));
    if (this.#canvas.width !== width || this.#canvas.height !== height) {
      Object.assign(this.#canvas, { width, height });
    }
    const pen = this.#canvas.getContext("2d", { alpha: false });
    pen.drawImage(bitmap, 0, 0, width, height);
    if (this.coverage) drawCoverage(pen, this.coverage);
    for (const zone of this.zones) drawZone(pen, zone);
    if (corners.length) drawCorners(pen, corners);
  }
}

/** Dims the cells where the board has not been yet, and ticks the others. */
function drawCoverage(pen, rows) {
  const [width, height] = [pen.canvas.width / rows[0].length, pen.canvas.height / rows.length];
  Object.assign(pen, { fillStyle: "#05080d73", strokeStyle: colour("good"), lineWidth: 3 });
  pen.beginPath();
  rows.forEach((row, y) =>
    row.forEach((isCovered, x) => {
      const [left, top] = [x * width, y * height];
      if (!isCovered) return pen.fillRect(left + 1, top + 1, width - 2, height - 2);
      pen.moveTo(left + 7, top + 13);
      pen.lineTo(left + 12, top + 18);
      pen.lineTo(left + 21, top + 7);
    }),
  );
  pen.stroke();
}

function drawCorners(pen, corners) {
  Object.assign(pen, { fillStyle: colour("zone"), strokeStyle: "#000", lineWidth: 1.5 });
  for (const [x, y] of corners) {
    pen.beginPath();
    pen.arc(x * pen.canvas.width, y * pen.canvas.height, 6, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  }
}

function drawZone(pen, { name, polygon }) {
  const points = polygon.map(([x, y]) => [x * pen.canvas.width, y * pen.canvas.height]);
  Object.assign(pen, {
    fillStyle: `${colour("zone")}26`,
    strokeStyle: colour("zone"),
    lineWidth: 3,
  });
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  pen.closePath();
  pen.fill();
  pen.stroke();
  const [left, top] = [0, 1].map((axis) => Math.min(...points.map((point) => point[axis])));
  const baseline = Math.max(32, top - 10);
  pen.font = "700 32px Inter, sans-serif";
  Object.assign(pen, {
    fillStyle: colour("zone"),
    strokeStyle: "#000",
    lineWidth: 4,
    lineJoin: "round",
  });
  pen.strokeText(name, left, baseline);
  pen.fillText(name, left, baseline);
}
