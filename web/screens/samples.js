// Each sample's data against the run's goal.

import { h, once } from "../dom.js";
import { counted, duration, fixed, joined, scaled, UNKNOWN } from "../format.js";
import { chart } from "../parts/chart.js";
import { dialog } from "../parts/dialogs.js";
import { levelIcon } from "../parts/icons.js";
import { button, empty, figures, meter } from "../parts/widgets.js";
import { every, fetched } from "../state.js";
import { setUpAnalysis } from "./analysis.js";
import { chosenRun, runPicker } from "./run.js";

const LEVELS = { met: "good", "on course": "neutral", early: "neutral", short: "warning" };
const percent = (share, digits = 0) => fixed(share == null ? null : 100 * share, digits, "%");
const depth = (value) => fixed(value, value < 10 ? 1 : 0, "×");
const methylated = ({ modified_shares: shares }) => {
  const entries = Object.entries(shares);
  return (
    joined(
      ...entries.map(([base, share]) => (entries.length > 1 ? `${base} ` : "") + percent(share)),
    ) || UNKNOWN
  );
};

/** The run's goal in one sentence, as [level, headline, detail]. */
export function goalOutlook({ goal, live, redone_share: redone }) {
  if (redone != null)
    return ["neutral", "Analysing again", `${percent(redone)} of the stored calls`];
  const { state, met, samples, coming, short, wanted, seconds_left: seconds } = goal;
  const tally = `${met} of ${counted(samples, "sample")} at ${wanted}`;
  if (state === "met") return ["good", live ? "You can stop now" : "Goal met", tally];
  if (state === "early") return ["neutral", "Too early to tell", tally];
  if (state === "on course") return ["neutral", `Stop in about ${duration(seconds)}`, tally];
  const names =
    short.slice(0, 3).join(", ") + (short.length > 3 ? ` and ${short.length - 3} more` : "");
  const rest = coming
    ? seconds && `The rest in about ${duration(seconds)}`
    : met > 0 && "The rest are done";
  return [
    "warning",
    `${live ? "Will not get there" : "Fell short"}: ${names}`,
    (live && rest) || tally,
  ];
}

export function goalStrip(tag, attributes, [level, headline, detail]) {
  return h(
    `${tag}.card.goal`,
    { id: "goal", class: level, ...attributes },
    levelIcon(level),
    h("b", {}, headline),
    h("span", {}, detail),
  );
}

export function samples(status, wanted) {
  if (!status.runs.length) {
    return {
      title: "Samples",
      body: empty("samples", "No run yet", h("p", {}, "Each run has its own samples.")),
    };
  }
  const { id, brief, version } = chosenRun(status, wanted);
  const run = brief ?? fetched(`runs/${id}`, version)?.run;
  const found = fetched(`runs/${id}/samples`, version);
  const setUp = () => setUpAnalysis(run, found.analysis);
  const nothing = () =>
    empty(
      "samples",
      "Nothing to show yet",
      h("p", {}, "Set up gives this run a kit, a sheet, a reference or a goal."),
    );
  return {
    title: runPicker("samples", id, run),
    tools: run && found && button("Set up", setUp, {}, "controls"),
    body: run &&
      found && [
        (run.goal || run.redone_share != null) && goalStrip("p", {}, goalOutlook(run)),
        found.samples.length ? once(found, () => table(id, found)) : nothing(),
      ],
  };
}

function forecast({ state, progress, seconds_left: seconds }) {
  const words = {
    met: "Done",
    "on course": `In ${duration(seconds)}`,
    early: "Too early",
    short: "Short",
  };
  return (
    state && [
      h("span", {}, `${words[state]}${state === "met" ? "" : `, ${percent(progress)}`}`),
      meter(progress, LEVELS[state]),
    ]
  );
}

function sketch(depths) {
  const most = Math.max(...depths) || 1;
  const d = `M0 1${depths.map((value) => `V${(1 - value / most).toFixed(2)}h1`).join("")}V1z`;
  return h(
    "svg.sketch",
    { viewBox: `0 0 ${depths.length} 1`, preserveAspectRatio: "none", "aria-hidden": true },
    h("path", { d }),
  );
}

function table(id, { analysis, goal, samples, warnings }) {
  const mostBases = Math.max(1, ...samples.map((sample) => sample.pass_bases));
  const columns = [
    ["Passed", (sample) => scaled(sample.pass_bases, "b")],
    analysis.reference
      ? ["Coverage", (sample) => sketch(sample.coverage), "broad"]
      : ["Share", (sample) => meter(sample.pass_bases / mostBases), "broad"],
    analysis.reference && ["Depth", (sample) => depth(sample.mean_depth)],
    analysis.reference && ["Identity", (sample) => percent(sample.identity, 1), "minor"],
    analysis.modified_bases.length > 0 && ["Methyl.", methylated, "minor"],
    goal && ["Goal", forecast, "forecast"],
  ].filter(Boolean);
  const row = (sample) => {
    const isSuspect =
      sample.dropouts.length > 0 || warnings.some((text) => text.includes(` ${sample.name} has`));
    const note = sample.dropouts.length
      ? `${sample.dropouts.length} dropped out`
      : sample.type.includes("control")
        ? sample.type.replaceAll("_", " ")
        : counted(sample.pass_reads, "read");
    return button(
      [
        h(
          "span.name",
          {},
          h("b", {}, sample.name),
          h("small", { class: isSuspect && "suspect" }, isSuspect && levelIcon("warning"), note),
        ),
        columns.map(([name, cell, kind]) =>
          h("span", { class: kind }, h("span.unseen", {}, name), cell(sample)),
        ),
      ],
      () => showSample(id, sample),
      { key: sample.name, class: "sample" },
    );
  };
  return h(
    "section.card.samples",
    { "aria-label": "Samples" },
    h(
      "div.sample",
      { "aria-hidden": true },
      h("span.name", {}, "Sample"),
      columns.map(([name, , kind]) => h("span", { class: kind }, name)),
    ),
    samples.map(row),
  );
}

function showSample(id, { name, barcode }) {
  dialog(
    joined(name, barcode !== name && barcode),
    () => {
      const version = every(3);
      const found = fetched(`runs/${id}/samples`, version);
      const sample = found?.samples.find((each) => each.name === name);
      if (!sample) return null;
      const coverage = found.analysis.reference && fetched(`runs/${id}/samples/${name}`, version);
      const goalDepth = found.analysis.goal_depth;
      return [
        figures([
          ["Passed reads", scaled(sample.pass_reads)],
          ["Mapped", percent(sample.mapped_reads && sample.mapped_reads / sample.pass_reads)],
          [
            goalDepth ? `At ${goalDepth}×` : "Mean depth",
            goalDepth ? percent(sample.breadth) : depth(sample.mean_depth),
          ],
          ["Identity", percent(sample.identity, 1)],
          ["Methylated", methylated(sample)],
        ]),
        coverage && [coverageChart(coverage, goalDepth), parts(coverage)],
      ];
    },
    "full",
  );
}

function coverageChart({ bases, depths, contigs, regions }, goalDepth) {
  const nameAt = (position) =>
    [regions, contigs].flat().find((part) => part.start <= position && position < part.end)?.name;
  return chart("Depth along the reference", {
    series: [{ kind: "area", className: "pass", values: depths }],
    step: bases / Math.max(1, depths.length - 1),
    x: { format: (value) => (value ? scaled(value, "b") : "0"), leastStep: 1 },
    y: { format: (value) => `${scaled(value)}×`, atLeast: 6 },
    levels: goalDepth ? [{ y: goalDepth, label: "Goal" }] : [],
    readout: (n, position) => joined(nameAt(position), scaled(position, "b"), depth(depths[n])),
  });
}

/** The shallowest regions first, or else the deepest contigs. */
function parts({ contigs, regions }) {
  const shown = regions.length
    ? [...regions].sort((a, b) => a.depth - b.depth)
    : [...contigs].sort((a, b) => b.depth - a.depth);
  return h(
    "ul.parts",
    { tabindex: 0, "aria-label": "Depth by part" },
    shown.map((part) =>
      h(
        "li",
        { class: part.dropped_out && "suspect" },
        part.dropped_out && levelIcon("warning"),
        part.name,
        h("b", {}, depth(part.depth)),
      ),
    ),
  );
}
