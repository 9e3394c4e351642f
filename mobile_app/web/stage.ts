/** A picture that can be pinched, and marked with a box or with the screen's four corners. */

import { _, shape } from "./dom.js";
import type { Point, Shell, Stage } from "./page.js";

const [REACH, HANDLE, SMALLEST_BOX] = [28, 9, 16]; // in pixels of the screen
const MOST_ZOOM = 8;
const MARGIN = 0.05; // around the picture, so that a handle on its edge can be held
const ARROWS: Record<string, Point> = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value: number, least: number, most: number) => Math.min(Math.max(value, least), most);
const distance = (a: Point, b: Point) => Math.hypot(a[0] - b[0], a[1] - b[1]);

function between(a: Point, b: Point): Point[] {
  const [left, right, top, bottom] = [0, 1].flatMap((axis) => [Math.min(a[axis], b[axis]), Math.max(a[axis], b[axis])]);
  return [
    [left, top],
    [right, top],
    [right, bottom],
    [left, bottom],
  ];
}

function isConvex(points: Point[]): boolean {
  return points.every(([x, y], index) => {
    const [next, last] = [points[(index + 1) % 4], points[(index + 2) % 4]];
    return (next[0] - x) * (last[1] - next[1]) > (next[1] - y) * (last[0] - next[0]);
  });
}

export function drawStage(stage: Stage, title: string, shell: Shell): SVGSVGElement {
  const [width, height] = stage.extent;
  const isBox = stage.mode === "box";
  const [image, marks] = [shape("image", { width, height }), shape("g", { class: "marks" })];
  const label = isBox ? `${title}. ${_("Arrow keys move the box. With Shift, they resize it.")}` : title;
  const svg = shape("svg", { role: isBox ? "application" : "img", "aria-label": label }, image, marks);
  const fingers = new Map<number, Point>();
  let [zoom, centre] = [1, [width / 2, height / 2]];
  let drag: ((to: Point) => Point[] | null) | null = null;
  let points = stage.mode === "plain" ? null : (stage.points as Point[] | null);
  if (isBox && stage.points) {
    const [x, y, across, down] = stage.points as number[];
    points = between([x, y], [x + across, y + down]);
  }
  let settled = points;

  const scale = () => svg.getScreenCTM()?.a || 1;
  const inside = ([x, y]: Point): Point => [clamp(x, 0, width), clamp(y, 0, height)];
  function onPicture([x, y]: Point): Point {
    const found = new DOMPoint(x, y).matrixTransform(svg.getScreenCTM()?.inverse());
    return [found.x, found.y];
  }

  function show(): void {
    const [across, down] = [width, height].map((side) => (side * (1 + 2 * MARGIN)) / zoom);
    svg.setAttribute("viewBox", `${centre[0] - across / 2} ${centre[1] - down / 2} ${across} ${down}`);
    const handles = (points ?? []).map(([cx, cy]) => shape("circle", { cx, cy, r: HANDLE / scale() }));
    marks.replaceChildren(shape("polygon", { points: points?.join(" ") ?? "" }), ...handles);
  }

  /** Keep the picture's point that was under `from` under `to`. */
  function zoomBy(factor: number, from: Point, to: Point): void {
    const held = onPicture(from);
    zoom = clamp(zoom * factor, 1, MOST_ZOOM);
    show();
    const now = onPicture(to);
    centre = stage.extent.map((side, axis) =>
      clamp(centre[axis] + held[axis] - now[axis], side / zoom / 2, side - side / zoom / 2),
    );
    show();
  }

  function moved(box: Point[], x: number, y: number): Point[] {
    const [right, down] = [clamp(x, -box[0][0], width - box[2][0]), clamp(y, -box[0][1], height - box[2][1])];
    return box.map(([px, py]) => [px + right, py + down]);
  }

  /** A handle resizes the box, its inside moves it, and anywhere else draws it anew. */
  function grasp(start: Point): typeof drag {
    const before = points;
    const gaps = (before ?? []).map((point) => distance(point, start) * scale());
    const handle = Math.min(...gaps) < REACH ? gaps.indexOf(Math.min(...gaps)) : -1;
    if (before && handle >= 0) {
      return (to) => {
        const corner: Point = [before[handle][0] + to[0] - start[0], before[handle][1] + to[1] - start[1]];
        if (isBox) return between(before[(handle + 2) % 4], inside(corner));
        return isConvex(before.with(handle, corner)) ? before.with(handle, corner) : points;
      };
    }
    if (!isBox) return null;
    if (before && [0, 1].every((axis) => before[0][axis] < start[axis] && start[axis] < before[2][axis])) {
      return (to) => moved(before, to[0] - start[0], to[1] - start[1]);
    }
    return (to) => between(inside(start), inside(to));
  }

  function release(): void {
    if (points && points !== settled && stage.change) {
      const size = [points[2][0] - points[0][0], points[2][1] - points[0][1]];
      if (isBox && Math.min(...size) * scale() < SMALLEST_BOX)
        points = settled; // it was a tap
      else shell.change(stage.change, isBox ? [...points[0], ...size] : points);
    }
    settled = points;
    show();
  }

  svg.onpointerdown = (event) => {
    svg.setPointerCapture(event.pointerId);
    fingers.set(event.pointerId, [event.clientX, event.clientY]);
    points = settled;
    drag = fingers.size === 1 ? grasp(onPicture([event.clientX, event.clientY])) : null;
  };
  svg.onpointermove = (event) => {
    const [from, to]: [Point | undefined, Point] = [fingers.get(event.pointerId), [event.clientX, event.clientY]];
    if (!from) return;
    const other = [...fingers].find(([id]) => id !== event.pointerId)?.[1];
    fingers.set(event.pointerId, to);
    if (other) zoomBy(distance(to, other) / (distance(from, other) || 1), other, other);
    else if (drag) points = drag(onPicture(to));
    else zoomBy(1, from, to);
    show();
  };
  svg.onpointerup = svg.onpointercancel = (event) => {
    fingers.delete(event.pointerId);
    if (event.type === "pointercancel") points = settled;
    drag = null;
    release();
  };
  svg.onwheel = (event) => {
    event.preventDefault();
    zoomBy(2 ** (-event.deltaY / 400), [event.clientX, event.clientY], [event.clientX, event.clientY]);
  };
  if (isBox) {
    svg.tabIndex = 0;
    svg.onkeydown = ({ key, shiftKey }) => {
      if (!(key in ARROWS)) return;
      const [x, y] = ARROWS[key].map((sign) => (sign * width) / 100);
      const box = points ?? between([width / 3, height / 3], [(2 * width) / 3, (2 * height) / 3]);
      points = shiftKey ? between(box[0], inside([box[2][0] + x, box[2][1] + y])) : moved(box, x, y);
      release();
    };
  }
  new ResizeObserver(show).observe(svg);
  image.onload = () => URL.revokeObjectURL(image.href.baseVal);
  shell.picture(stage.source).then((blob) => blob && image.setAttribute("href", URL.createObjectURL(blob)));
  show();
  return svg;
}
