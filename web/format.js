// Numbers as people read them. An unknown value is a dash, never 0.

export const UNKNOWN = "–";
const PREFIXES = ["", "k", "M", "G", "T"];

/** To three digits: scaled(1234567, "b") is "1.23 Mb". */
export function scaled(value, unit = "") {
  if (value == null) return UNKNOWN;
  let [rounded, step] = [Number(value.toPrecision(3)), 0];
  for (; rounded >= 1000 && step < PREFIXES.length - 1; step++) rounded /= 1000;
  return `${Number(rounded.toPrecision(3))}\u00a0${PREFIXES[step]}${unit}`.trim();
}

export const fixed = (value, digits, unit = "") =>
  value == null ? UNKNOWN : value.toFixed(digits) + unit.replace(" ", "\u00a0");

export const count = (value) => value.toLocaleString("en");
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const joined = (...parts) => parts.filter(Boolean).join(" · ");
export const fileName = (path) => path.slice(path.lastIndexOf("/") + 1);
export const runTitle = (run) => run.sample_id ?? run.name;
export const runLabel = (run) => runTitle(run) + (run.simulated ? " (simulated)" : "");

export function duration(seconds) {
  if (seconds == null) return UNKNOWN;
  const hours = seconds / 3600;
  if (seconds < 60) return `${Math.round(seconds)}\u00a0s`;
  if (hours < 1.5) return `${Math.round(seconds / 60)}\u00a0min`;
  if (hours < 100) return `${Number(hours.toFixed(hours < 10 ? 1 : 0))}\u00a0h`;
  return `${Math.round(hours / 24)}\u00a0days`;
}

const TIME = new Intl.DateTimeFormat("en-GB", { timeStyle: "short" });
const DATE = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium" });
export const clockTime = (epochSeconds) => TIME.format(epochSeconds * 1000);
export const date = (epochSeconds) => DATE.format(epochSeconds * 1000);
export const dateAndTime = (epochSeconds) => `${date(epochSeconds)}, ${clockTime(epochSeconds)}`;

export function runningTotals(values) {
  let total = 0;
  return [0, ...values.map((value) => (total += value))];
}
