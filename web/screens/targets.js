// Adaptive sampling: its switch, and whether it is worth the pores that it wears.

import { h, once } from "../dom.js";
import { count, counted, fixed, joined, scaled } from "../format.js";
import { chart } from "../parts/chart.js";
import { askNumber, confirm } from "../parts/dialogs.js";
import { levelIcon } from "../parts/icons.js";
import { button, empty, figures, meter, panels, segments } from "../parts/widgets.js";
import { act, every, fetched } from "../state.js";
import { goalStrip } from "./samples.js";

const SWITCH = [
  ["off", "Off"],
  ["dry_run", "Dry run"],
  ["eject", "Eject"],
];
const STATES = {
  off: ["neutral", "Off"],
  starting: ["neutral", "Starting"],
  waiting: ["neutral", "Waiting for a run"],
  resting: ["neutral", "Resting"],
  suspended: ["warning", "Suspended"],
  disconnected: ["warning", "Not connected"],
  error: ["warning", "Stopped"],
};
const bases = (value) => (value ? scaled(value, "b") : "0");
const seconds = (value) => fixed(value, 2, " s");
let tab = "Enrichment";

export function targets({ adaptive, choices }) {
  if (!adaptive) {
    const text = "Adaptive sampling needs a reference under [adaptive] in the settings file.";
    return { title: "Targets", body: empty("targets", "No targets", h("p", {}, text)) };
  }
  const found = fetched("adaptive", every(2))?.figures;
  const goal = choices.adaptive_goal_depth;
  return {
    title: "Targets",
    tools: [
      segments("Adaptive sampling", SWITCH, choices.adaptive, (to) => flip(to, adaptive, choices)),
      adaptive.mode === "enrich" && button(goal ? `Goal ${goal}×` : "Goal", askGoal),
    ],
    body: [
      goalStrip("p", { id: "sampling" }, outlook(adaptive)),
      found && [
        summary(found, adaptive),
        panels(
          once(found, () => plots(found)),
          tab,
          (chosen) => (tab = chosen),
        ),
      ],
    ],
  };
}

function outlook({ state, message, ejecting, mode, targets }) {
  if (state !== "sampling") return [...STATES[state], message];
  const verb = mode === "enrich" ? "Enriching" : "Depleting";
  return ejecting ? ["good", verb, targets] : ["neutral", "Not ejecting", message];
}

async function flip(to, { mode, targets, for_every_run: always }, choices) {
  if (to === choices.adaptive) return;
  const which = mode === "enrich" ? `that miss ${targets}` : `that match ${targets}`;
  const span = always ? "in every run" : "until this run ends, or the next if none is going";
  const text = `Strands ${which} will be ejected, ${span}. An ejected strand is lost.`;
  if (to !== "eject" || (await confirm("Eject strands?", text, "Switch on", "danger")))
    act("PATCH", "choices", { adaptive: to });
}

async function askGoal() {
  const help =
    "A target is dropped once it is this deep, so the pores go to the rest. 0 is no goal.";
  const depth = await askNumber("Goal: depth", { unit: "×", least: 0, most: 1e5, help });
  if (depth != null) act("PATCH", "choices", { adaptive_goal_depth: depth || null });
}

const summary = (found, { lag_seconds: lag }) =>
  figures([
    ["Enrichment", fixed(found.enrichment, 1, "×"), "enrichment"],
    found.dry_run
      ? ["Would eject", scaled(found.unwanted_strands), "ejected"]
      : ["Ejected", scaled(found.outcomes.ejected ?? 0), "ejected"],
    ["Their length", scaled(found.ejected_bases.median, "b"), "ejected-length"],
    ["Latency", seconds(found.decision_seconds.p95), "latency"],
    ["Lag now", seconds(lag), "lag"],
  ]);

function comparison({ sampled, control }) {
  const most = Math.max(1, sampled.bases_a_channel, control.bases_a_channel);
  const row = (name, { channels, wanted_strands: strands, bases_a_channel: each }) =>
    h(
      "li",
      {},
      h("b", {}, `${name}: ${scaled(each, "b")}`),
      h("small", {}, joined(counted(channels, "channel"), counted(strands, "wanted strand"))),
      meter(each / most),
    );
  return h("ul.comparison", {}, row("Sampled", sampled), row("Control", control));
}

function histogram(label, { bin, counts, median }, unit, whenNone) {
  if (!counts.length) return h("p.empty", {}, whenNone);
  return chart(label, {
    series: [{ kind: "bars", className: "pass", values: counts }],
    step: bin,
    x: { format: unit, leastStep: bin },
    y: { format: scaled, atLeast: 6 },
    marks: [{ x: median, label: `Median ${unit(median)}` }],
    readout: (n, from) => `From ${unit(from)}: ${counted(counts[n], "strand")}`,
  });
}

const depths = (all) =>
  h(
    "ul.parts",
    { tabindex: 0, "aria-label": "Depth by target" },
    all.map(({ name, depth, dropped }) =>
      h("li", {}, dropped && levelIcon("good"), name, h("b", {}, fixed(depth, 1, "×"))),
    ),
  );

function plots(found) {
  const { reasons, goal_depth: goal, target_count: total } = found;
  const missed = (reasons.late ?? 0) + (reasons.overloaded ?? 0);
  return [
    {
      tab: "Enrichment",
      title: "Wanted bases a channel",
      note:
        found.enrichment == null
          ? "The ratio comes once the control channels have had ten wanted strands."
          : `Control channels are left alone. Chance may put the ratio ${fixed(100 * found.enrichment_margin, 0, "%")} off.`,
      body: comparison(found),
    },
    {
      tab: "Ejected",
      title: "Ejected reads by length",
      note: "The shorter they are, the sooner their pores are free.",
      body: histogram("Ejected reads by length", found.ejected_bases, bases, "None so far."),
    },
    {
      tab: "Latency",
      title: "From a chunk to its decision",
      note: `Sequenced for want of time: ${count(missed)}. Out of doubt: ${count(reasons.unsure ?? 0)}.`,
      body: histogram("Decisions by latency", found.decision_seconds, seconds, "None so far."),
    },
    found.targets.length > 0 && {
      tab: "Depth",
      title: goal ? `${found.dropped_targets} of ${counted(total, "target")} at ${goal}×` : "Depth",
      note: goal
        ? "A target with a tick is dropped."
        : "With a goal, finished targets are dropped.",
      body: depths(found.targets),
    },
  ].filter(Boolean);
}
