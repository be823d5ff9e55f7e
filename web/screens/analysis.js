// Choosing a run's kit, sheet, reference, regions and goals. Nothing changes until Apply.

import { h } from "../dom.js";
import { fileName } from "../format.js";
import { actions, askNumber, confirm, dialog, pick, pickPath } from "../parts/dialogs.js";
import { button } from "../parts/widgets.js";
import { act, actAndSay, every, fetched } from "../state.js";

const KITS = { auto: "The sheet's or the run's", none: "No barcodes" };
const FILES = { sample_sheet: "Sample sheet", reference: "Reference", regions: "Regions (BED)" };
const GOALS = {
  goal_depth: ["Goal: depth", "×", 0, 1e5, "That each sample needs. 0 is no such goal."],
  goal_breadth_percent: [
    "Over this much of it",
    "%",
    1,
    100,
    "Of the reference, or of its regions.",
  ],
  goal_megabases: ["Goal: bases", "Mb", 0, 1e5, "Passed, for each sample. 0 is no such goal."],
};

// Each editor resolves to the new value, or to undefined if it was closed.
const pickKit = (current) =>
  pick("Barcoding kit", () => {
    const kits = fetched("kits", 0)?.kits;
    return (
      kits &&
      [...Object.keys(KITS), ...kits].map((value) => ({
        value,
        title: KITS[value] ?? value,
        chosen: value === current,
      }))
    );
  });

async function pickFile(id, kind) {
  const source = await pick(`${FILES[kind]}: from where?`, () => [
    { value: { drive: null }, title: "The run's folder" },
    ...(fetched("drives", every(1))?.drives ?? []).map(({ name, label }) => ({
      value: { drive: name },
      title: label,
      note: name,
    })),
    { value: null, title: "None" },
  ]);
  if (!source) return source;
  const search = act("POST", `runs/${id}/find-files`, { kind, ...source });
  const path = await pickPath(FILES[kind], search, "There is no such file there.");
  return path && { ...source, path };
}

async function askGoal(name) {
  const [title, unit, least, most, help] = GOALS[name];
  const value = await askNumber(title, { unit, least, most, help });
  return value === 0 ? null : value;
}

function fields(run, now) {
  const file = (kind) => (now[kind]?.path ? fileName(now[kind].path) : (now[kind] ?? "None"));
  const ofCalls = [
    [
      "kit",
      "Barcoding kit",
      (now.kit === "auto" && now.kit_name) || (KITS[now.kit] ?? now.kit),
      () => pickKit(now.kit),
    ],
    [
      "both_ends",
      "Barcode needed at",
      now.both_ends ? "Both ends" : "Either end",
      () => !now.both_ends,
    ],
    ...Object.entries(FILES).map(([kind, title]) => [
      kind,
      title,
      file(kind),
      () => pickFile(run.id, kind),
    ]),
  ];
  const ofGoals = Object.entries(GOALS).map(([name, [title, unit]]) => [
    name,
    title,
    now[name] ? `${now[name]} ${unit}` : "None",
    () => askGoal(name),
  ]);
  return [...(run.may_redo ? ofCalls : []), ...ofGoals];
}

export async function setUpAnalysis(run, analysis) {
  const draft = {};
  for (;;) {
    const step = await dialog("Set up this run", (close) => [
      h(
        "div.options.pairs",
        {},
        fields(run, { ...analysis, ...draft }).map(([name, title, value, edit]) =>
          button(
            h("span", {}, h("small", {}, title), h("b", {}, value)),
            () => close({ name, edit }),
            { "aria-current": name in draft },
          ),
        ),
      ),
      actions(
        button("Apply", () => close("apply"), {
          class: "primary",
          disabled: !Object.keys(draft).length,
        }),
      ),
    ]);
    if (!step) return;
    if (step === "apply") {
      if (await apply(run, draft)) return;
    } else {
      const value = await step.edit();
      if (value !== undefined) draft[step.name] = value;
    }
  }
}

async function apply(run, draft) {
  const isRedone = run.reads > 0 && Object.keys(draft).some((name) => !(name in GOALS));
  const text =
    "The stored calls go into a new folder, without basecalling again. The files so far stay as they are.";
  if (isRedone && !(await confirm("Analyse the run again?", text, "Analyse again"))) return false;
  return actAndSay("PATCH", `runs/${run.id}/analysis`, draft);
}
