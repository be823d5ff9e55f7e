// Lines and bars over evenly spaced values.

import { h } from "../dom.js";
import { drawing } from "./drawing.js";

const MINUTES = [0.25, 0.5, 1, 2, 5, 10, 15, 30];
const HOURS = [1, 2, 3, 6, 12, 24, 48, 96];
const TIME_STEPS = [1, 5, ...MINUTES.map((m) => 60 * m), ...HOURS.map((hours) => 3600 * hours)];

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].find((factor) => factor * power >= least) * power;
}

function multiples(step, from, to) {
  const first = Math.ceil(from / step - 1e-9);
  const length = Math.floor(to / step + 1e-9) - first + 1;
  return Array.from({ length }, (_, index) => (first + index) * step);
}

/** A gap in the values is a gap in the line, unless `bridges`. A lone value is a dot. */
function outline(values, at, y, bridges) {
  let isJoined = false;
  return values.reduce((path, value, index) => {
    const point = value == null ? "" : `${at(index)} ${y(value)}`;
    const step = point && (isJoined ? `L${point}` : `M${point}h0`);
    isJoined = Boolean(point) || (bridges && isJoined);
    return path + step;
  }, "");
}

function shape({ kind, values, base, className, bridges }, at, y, floor) {
  if (kind === "bars") {
    const bars = values.map((value, index) => {
      const low = base?.[index] ?? 0;
      return value
        ? `M${at(index)} ${y(low)}V${y(low + value)}H${at(index + 0.86)}V${y(low)}z`
        : "";
    });
    return h("path.bars", { class: className, d: bars.join("") });
  }
  const d = outline(values, at, y, bridges);
  const under = `${d}V${y(floor)}H${at(0)}z`;
  return [
    kind === "area" && d && h("path.area", { class: className, d: under }),
    h("path.line", { class: className, d }),
  ];
}

/**
 * Value n of each series lies at `start + n * step`. `marks` are labelled verticals, `levels`
 * labelled horizontals, and `events` are flags whose text a tap shows.
 */
export function chart(label, spec) {
  const {
    series,
    step,
    start = 0,
    x: xAxis,
    y: yAxis,
    marks = [],
    levels = [],
    events = [],
  } = spec;
  const hasBars = series[0].kind === "bars";
  const length = Math.max(...series.map(({ values }) => values.length));
  const end = start + step * Math.max(1, hasBars ? length : length - 1);
  const heights = [
    ...series.flatMap(({ values, base }) => values.map((v, n) => v && v + (base?.[n] ?? 0))),
    ...levels.map((level) => level.y),
  ].filter((value) => value != null);

  return drawing(label, ({ width, height, rem, tap }) => {
    const [left, right, top, bottom] = [
      3.7 * rem,
      width - 1.2 * rem,
      0.6 * rem,
      height - 1.5 * rem,
    ];
    const most = Math.max(yAxis.atLeast ?? 1, ...heights);
    const least = yAxis.floats && heights.length ? Math.min(...heights) - 5 : 0;
    const yStep = roundStep((most - least) / Math.max(2, Math.min(6, (bottom - top) / rem / 2)));
    const [floor, ceiling] = [Math.floor(least / yStep) * yStep, Math.ceil(most / yStep) * yStep];
    const tenth = (pixels) => Math.round(10 * pixels) / 10;
    const x = (value) => tenth(left + ((right - left) * (value - start)) / (end - start));
    const y = (value) => tenth(bottom - ((bottom - top) * (value - floor)) / (ceiling - floor));
    const at = (index) => x(start + index * step);
    const wanted = (end - start) / Math.max(2, (right - left) / rem / 4.2);
    const xStep = xAxis.isTime
      ? (TIME_STEPS.find((seconds) => seconds >= wanted) ?? wanted)
      : roundStep(Math.max(wanted, xAxis.leastStep ?? 0));
    const text = (className, x, y, anchor, content) =>
      h("text", { class: className, x, y, "text-anchor": anchor }, content);

    const tapped = tap && ((tap.x - left) / (right - left)) * ((end - start) / step);
    const index =
      tap && Math.max(0, Math.min(length - 1, Math.floor(tapped + (hasBars ? 0 : 0.5))));
    const away = (event) => Math.abs(x(event.x) - tap.x);
    // Of flags that would overlap, the latest stands for them all.
    const flags = events.reduceRight(
      (kept, each) => (kept.length && x(kept.at(-1).x) - x(each.x) < rem ? kept : [...kept, each]),
      [],
    );
    const event =
      tap && flags.filter((e) => away(e) < 1.5 * rem).sort((a, b) => away(a) - away(b))[0];
    const cursor = event ? x(event.x) : at(index + (hasBars ? 0.43 : 0));

    const shapes = [
      multiples(yStep, floor, ceiling).map((value) => [
        h("path.grid", { d: `M${left} ${y(value)}H${right}` }),
        text(null, left - 0.5 * rem, y(value) + 0.28 * rem, "end", yAxis.format(value)),
      ]),
      multiples(xStep, start, end).map((value) =>
        text(null, x(value), bottom + 1.2 * rem, "middle", xAxis.format(value)),
      ),
      flags.map((each) => [
        h("path.stem", { d: `M${x(each.x)} ${top}V${bottom}` }),
        h("path.flag", { d: `M${x(each.x)} ${top + rem / 2}l${0.4 * rem} ${-rem}h${-0.8 * rem}z` }),
      ]),
      series.map((each) => shape(each, at, y, floor)),
      levels.map((level) => [
        h("path.rule", { d: `M${left} ${y(level.y)}H${right}` }),
        text("label", right - 0.6 * rem, y(level.y) + rem, "end", level.label),
      ]),
      marks.map((mark) => {
        const [place, isRight] = [x(Math.min(mark.x, end)), x(mark.x) > (left + right) / 2];
        const beside = place + 0.4 * rem * (isRight ? -1 : 1);
        return [
          h("path.rule", { d: `M${place} ${top}V${bottom}` }),
          text("label", beside, top + 0.9 * rem, isRight ? "end" : "start", mark.label),
        ];
      }),
      tap && h("path.cursor", { d: `M${cursor} ${top}V${bottom}` }),
    ];
    return { shapes, readout: tap && (event?.text ?? spec.readout(index, start + index * step)) };
  });
}

/** A curve's shape alone. */
export const sparkline = (label, values) =>
  drawing(label, ({ width, height }) => {
    const most = Math.max(1, ...values);
    const at = (index) => ((width * index) / Math.max(1, values.length - 1)).toFixed(1);
    const y = (value) => (height - ((height - 2) * value) / most).toFixed(1);
    return { shapes: shape({ kind: "area", values, className: "pass" }, at, y, 0) };
  });
