// One run's figures and plots.

import { h, once } from "../dom.js";
import * as format from "../format.js";
import { channelMap } from "../parts/channel_map.js";
import { chart } from "../parts/chart.js";
import { actions, dialog, pick } from "../parts/dialogs.js";
import { icon } from "../parts/icons.js";
import { button, empty, figures, panels } from "../parts/widgets.js";
import { every, fetched, state } from "../state.js";
import { exportRun } from "./drives.js";

const { count, counted, duration, fixed, joined, runningTotals, scaled } = format;
const STREAMS = { pass: "Passed", fail: "Failed" };
const ELAPSED = { isTime: true, format: (seconds) => (seconds ? duration(seconds) : "0") };
let tab = "Yield";

export const pickRun = (title, chosenId) =>
  pick(
    title,
    () =>
      fetched("runs", every(2))?.runs.map((run) => ({
        value: run.id,
        title: format.runLabel(run),
        note: joined(
          run.live ? "Live" : format.capital(run.state),
          scaled(run.pass_bases, "b"),
          run.flow_cell_id,
          run.started && format.dateAndTime(Date.parse(run.started) / 1000),
        ),
        chosen: run.id === chosenId,
      })),
    "There is no run yet.",
  );

/** The run in the address, or else the first. Only the first few have a `brief` in the status. */
export function chosenRun(status, wanted) {
  const id = Number(wanted) || status.runs[0].id;
  const brief = status.runs.find((run) => run.id === id);
  const isChanging = brief?.live || brief?.state === "basecalling";
  return { id, brief, version: isChanging ? every(3) : `${brief?.reads} ${every(30)}` };
}

export function runPicker(screen, id, run) {
  const choose = async () => {
    const other = await pickRun("Runs", id);
    if (other) location.hash = `#/${screen}/${other}`;
  };
  const name = h("span", {}, run ? format.runTitle(run) : "Choose a run");
  return button([name, icon("down")], choose, { id: "run-picker" });
}

export function run(status, wanted) {
  if (!status.runs.length) {
    return {
      title: "Run",
      body: empty("run", "No run yet", h("p", {}, "Plots appear with the first reads.")),
    };
  }
  const { id, brief, version } = chosenRun(status, wanted);
  const detail = fetched(`runs/${id}`, version);
  const shown = brief ?? detail?.run;
  return {
    title: runPicker("run", id, shown),
    tools: shown && [
      button("Report", () => showReport(shown), {}, "files"),
      button("Export", () => exportRun(id), {}, "export"),
    ],
    body: detail && [
      summary(shown, detail.statistics),
      panels(
        once(detail, () => plots(detail.run, detail.statistics)),
        tab,
        (chosen) => (tab = chosen),
      ),
    ],
  };
}

function showReport(run) {
  const address = (kind) => `/api/v1/runs/${run.id}/report.${kind}`;
  const download = (kind) =>
    h(
      "a.button",
      { href: address(kind), download: `edged_report_${run.name}.${kind}` },
      icon("import"),
      kind.toUpperCase(),
    );
  dialog(
    "Report",
    () => [
      h("iframe", { title: "The run's report", src: address("html") }),
      !state.onBoard && actions(download("html"), download("json")),
    ],
    "full",
  );
}

const summary = (run, statistics) =>
  figures([
    ["Passed", scaled(run.pass_bases, "b")],
    ["Passed reads", scaled(run.pass_reads)],
    ["N50", scaled(statistics.n50_bases, "b"), "n50"],
    [
      "Median quality",
      statistics.median_quality ? `Q${fixed(statistics.median_quality, 1)}` : format.UNKNOWN,
    ],
    [run.live ? "Running for" : "Ran for", duration(statistics.seconds)],
  ]);

const stacked = (passed, failed) => [
  { kind: "bars", className: "pass", values: passed },
  { kind: "bars", className: "fail", values: failed, base: passed },
];

function trend(label, timeline, values, unit) {
  const step = timeline.bin_seconds;
  return chart(label, {
    series: [{ className: "pass", values: [null, ...values], bridges: true }],
    step,
    x: ELAPSED,
    y: { format: String },
    readout: (n, seconds) =>
      `${duration(seconds)}: ${values[n - 1] == null ? "no reads" : unit(values[n - 1])}`,
  });
}

function plots(run, statistics) {
  const {
    timeline,
    lengths,
    qualities,
    channels,
    n50_bases: n50,
    median_quality: quality,
  } = statistics;
  const [passed, failed] = [timeline.pass_bases, timeline.fail_bases].map(runningTotals);
  const bases = (value) => (value ? scaled(value, "b") : "0");
  const active = channels.active.filter(Boolean).length;
  const all = [
    {
      tab: "Yield",
      title: "Bases over time",
      key: STREAMS,
      note: "When the curve flattens, more time gives little more data.",
      body: chart("Passed and failed bases over time", {
        series: [
          { kind: "area", className: "pass", values: passed },
          { className: "fail", values: failed },
        ],
        step: timeline.bin_seconds,
        x: ELAPSED,
        y: { format: bases, atLeast: 10 },
        readout: (n, seconds) =>
          `${duration(seconds)}: ${bases(passed[n])} passed, ${bases(failed[n])} failed`,
      }),
    },
    {
      tab: "Lengths",
      title: "Bases by read length",
      key: STREAMS,
      note: `The last bar holds all longer reads, up to ${scaled(statistics.longest_bases, "b")}.`,
      body: chart("Bases by the length of their read", {
        series: stacked(lengths.pass_bases, lengths.fail_bases),
        step: lengths.bin_bases,
        x: { format: bases, leastStep: 1 },
        y: { format: bases, atLeast: 10 },
        marks: n50 ? [{ x: n50, label: `N50 ${bases(n50)}` }] : [],
        readout: (n, from) =>
          `From ${bases(from)}: ${counted(lengths.pass_reads[n] + lengths.fail_reads[n], "read")}`,
      }),
    },
    {
      tab: "Quality",
      title: "Reads by quality",
      key: STREAMS,
      note: "Q10 predicts 90% of bases right, and Q20 99%.",
      body: chart("Reads by their mean quality", {
        series: stacked(qualities.pass_reads, qualities.fail_reads),
        step: qualities.bin_quality,
        x: { format: (value) => `Q${value}`, leastStep: 1 },
        y: { format: scaled, atLeast: 6 },
        marks: quality ? [{ x: quality, label: `Median Q${fixed(quality, 1)}` }] : [],
        readout: (n, from) =>
          `Q${from}: ${count(qualities.pass_reads[n])} passed, ${count(qualities.fail_reads[n])} failed`,
      }),
    },
    {
      tab: "Trend",
      title: "Mean quality over time",
      note: "A late fall suggests tired pores or spent fuel.",
      body: trend(
        "Mean quality over time",
        timeline,
        timeline.mean_quality,
        (value) => `Q${fixed(value, 1)}`,
      ),
    },
    {
      tab: "Speed",
      title: "Bases a second through a pore",
      note: `The median is ${fixed(statistics.median_bases_per_second, 0)}. If it falls, warm the flow cell or refuel it.`,
      body: trend(
        "Translocation speed over time",
        timeline,
        timeline.mean_bases_per_second,
        (value) => `${fixed(value, 0)} bases a second`,
      ),
    },
    {
      tab: "Channels",
      title: `${active} of ${channels.reads.length} channels active`,
      key: {
        shade5: "Most bases",
        silent: `Silent ${duration(channels.silent_after_seconds)}`,
        shade0: "No reads",
      },
      note: "As they lie on the flow cell. A dead patch suggests a bubble.",
      body: channelMap(channels),
    },
  ];
  const waiting = {
    body: h(
      "p.empty",
      {},
      run.state === "waiting" ? "This run is waiting. See Files." : "No reads yet.",
    ),
    note: null,
  };
  return statistics.reads ? all : all.map((panel) => ({ ...panel, ...waiting }));
}
