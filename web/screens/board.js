// Power, heat and battery over time, with the governor's decisions.

import { h } from "../dom.js";
import { capital, duration, fixed, joined, runLabel, scaled, UNKNOWN } from "../format.js";
import { chart } from "../parts/chart.js";
import { figures, panels, segments } from "../parts/widgets.js";
import { every, fetched } from "../state.js";
import { batteryOutlook } from "./home.js";

const SPANS = new Map([
  [900, "15 min"],
  [6 * 3600, "6 h"],
  [72 * 3600, "72 h"],
]);
const AGO = {
  isTime: true,
  format: (seconds) =>
    seconds ? `${seconds < 0 ? "−" : "+"}${duration(Math.abs(seconds))}` : "now",
};
const DECISIONS = { flag: "Decision" };
let span = 900;

export function board(status, wanted) {
  const history = fetched(`board/chart?seconds=${span}`, every(span > 900 ? 30 : 3));
  const { board, runs } = status;
  const metered = runs.find((run) => run.watt_hours_per_gigabase);
  const all = history && plots(status, history);
  const tab = all?.some((panel) => panel.tab === wanted) ? wanted : "Heat";
  return {
    title: board.model ?? "Board",
    tools: segments("Time shown", SPANS, span, (seconds) => (span = seconds)),
    body: [
      figures([
        ["Hottest", fixed(board.celsius, 0, " °C")],
        [board.watts_cover === "board" ? "Power" : "GPU power", fixed(board.watts, 1, " W")],
        ["GPU load", fixed(board.gpu_percent, 0, "%")],
        ["Energy per Gb", metered ? scaled(metered.watt_hours_per_gigabase, "Wh") : UNKNOWN],
        ["Battery", batteryOutlook(board.battery).value],
      ]),
      all && panels(all, tab, (chosen) => location.replace(`#/board/${chosen}`)),
    ],
  };
}

function overTime(label, history, values, unit, { y, forecast, ...rest } = {}) {
  if (values.every((value) => value == null)) return h("p.empty", {}, "No readings in this time.");
  // Most of a long span may lie before the first reading.
  const first = Math.min(
    values.findIndex((value) => value != null),
    values.length - 12,
  );
  const [shown, step] = [values.slice(first), history.bin_seconds];
  const start = -step * (shown.length - 1);
  const later = forecast
    ? [...Array(shown.length - 1).fill(null), ...forecast(step, shown.length)]
    : [];
  const all = [...shown, ...later.slice(shown.length)];
  return chart(label, {
    series: [
      { className: "pass", values: shown },
      { className: "pass forecast", values: later },
    ],
    start,
    step,
    x: AGO,
    y: { format: (value) => value + unit, ...y },
    events: history.decisions
      .map(({ seconds, reason }) => ({ x: seconds - history.seconds, text: reason }))
      .filter((event) => event.x >= start - step)
      .map((event) => ({ ...event, x: Math.max(event.x, start) })),
    readout: (n, seconds) => `${AGO.format(seconds)}: ${fixed(all[n], 1, unit)}`,
    ...rest,
  });
}

/** A straight line to empty, for at most twice as long as the past that is shown. */
const batteryForecast =
  ({ percent, hours_left: hours }) =>
  (step, bins) => {
    const binsLeft = (3600 * hours) / step;
    const length = Math.min(Math.floor(binsLeft), 2 * bins) + 1;
    return Array.from({ length }, (_, index) => percent * (1 - index / binsLeft));
  };

function batteryNote(battery, workHours) {
  if (!battery) return "For a forecast, enter the battery's capacity under Controls.";
  if (!battery.discharging) return "It is charging.";
  if (battery.hours_left == null) return "A forecast comes once the draw has been measured.";
  const work = workHours ? `; the work needs ${duration(3600 * workHours)}` : "";
  return `Empty in ${duration(3600 * battery.hours_left)}. Calling pauses in ${duration(3600 * battery.hours_to_reserve)}${work}.`;
}

const listed = (values, digits, unit) =>
  joined(
    ...Object.entries(values)
      .slice(0, 4)
      .map(([name, value]) => `${name.replace("-thermal", "")} ${fixed(value, digits, unit)}`),
  );

const rows = (label, entries, whenNone) =>
  entries.length
    ? h(
        "ul.rows",
        { tabindex: 0, "aria-label": label },
        entries.map(([name, text]) => h("li", {}, h("b", {}, name), h("span", {}, text))),
      )
    : h("p.empty", {}, whenNone);

function plots({ board, runs, governor, devices, work_hours_left: workHours }, history) {
  const { battery, throttle_celsius: limit } = board;
  const ago = (seconds) => `${duration(Math.max(0, history.seconds - seconds))} ago`;
  return [
    {
      tab: "Heat",
      title: "Hottest sensor",
      key: DECISIONS,
      note: listed(board.zones_celsius, 0, " °C"),
      body: overTime("Temperature over time", history, history.celsius, " °C", {
        y: { floats: true },
        levels: limit ? [{ y: limit, label: `Throttles at ${fixed(limit, 0, " °C")}` }] : [],
      }),
    },
    {
      tab: "Power",
      title: "Power",
      key: DECISIONS,
      note: joined(
        board.power_mode && `Mode ${board.power_mode}`,
        listed(board.rails_watts, 1, " W"),
      ),
      body: overTime("Power over time", history, history.watts, " W", { y: { atLeast: 6 } }),
    },
    {
      tab: "GPU",
      title: "GPU load",
      key: DECISIONS,
      note: joined(
        `Work is allowed ${fixed(100 * governor.pace, 0, "%")} of the time`,
        ...devices.map(({ name, state }) => `${name} is ${state}`),
      ),
      body: overTime("GPU load over time", history, history.gpu_percent, "%", {
        y: { atLeast: 100 },
      }),
    },
    {
      tab: "Battery",
      title: "Battery",
      key: { "pass forecast": "Forecast", ...DECISIONS },
      note: batteryNote(battery, workHours),
      body: overTime("Charge over time, and its forecast", history, history.battery_percent, "%", {
        y: { atLeast: 100 },
        levels: battery ? [{ y: battery.reserve_percent, label: "Kept for sequencing" }] : [],
        forecast: battery?.hours_left && batteryForecast(battery),
      }),
    },
    {
      tab: "Energy",
      title: "Energy for each gigabase",
      body: rows(
        "Energy by run",
        runs
          .filter((run) => run.watt_hours_per_gigabase)
          .map((run) => [
            `${scaled(run.watt_hours_per_gigabase, "Wh")}/Gb`,
            joined(runLabel(run), `${fixed(run.watt_hours, 1, " Wh")} in all`),
          ]),
        "This needs a power sensor, and a run.",
      ),
    },
    {
      tab: "Decisions",
      title: `Decisions, ${capital(governor.profile)} profile`,
      body: rows("Decisions", [
        ["Now", governor.reason],
        ...history.decisions.map(({ seconds, reason }) => [ago(seconds), reason]).reverse(),
      ]),
    },
  ];
}
