// Importing from a USB drive, exporting to one, and ejecting it.

import { h } from "../dom.js";
import { capital, fixed, joined, scaled } from "../format.js";
import { actions, confirm, dialog, pick, pickPath } from "../parts/dialogs.js";
import { levelIcon } from "../parts/icons.js";
import { button, meter } from "../parts/widgets.js";
import { act, actAndSay, every, fetched, state } from "../state.js";

const LEVELS = { running: "neutral", done: "good", failed: "error", cancelled: "neutral" };

const pickDrive = (title) =>
  pick(
    title,
    () =>
      fetched("drives", every(1))?.drives.map((drive) => ({
        value: drive.name,
        title: drive.label,
        note: joined(
          scaled(drive.size_bytes, "B"),
          drive.mounted && `${scaled(drive.free_bytes, "B")} free`,
          drive.name,
        ),
      })),
    "Plug in a USB drive. It will appear here.",
  );

export async function exportRun(id) {
  const drive = await pickDrive("Export to which drive?");
  const content =
    drive &&
    (await pick("Export what?", () => [
      {
        value: "calls",
        title: "Calls and report",
        note: "FASTQ or BAM, the summary and the report",
      },
      {
        value: "all",
        title: "Raw signal too",
        note: "About ten times as large; it can be called again later",
      },
    ]));
  if (
    content &&
    (await act("POST", `runs/${id}/export`, { drive, with_signal: content === "all" }))
  )
    showJob();
}

export async function importModel() {
  const drive = await pickDrive("Import from which drive?");
  if (!drive) return;
  const path = await pickPath(
    "Import which model?",
    act("POST", `drives/${drive}/find-models`),
    "The drive has no model. Copy a Dorado model's zip or folder onto it.",
  );
  if (path && (await act("POST", "models/import", { drive, path }))) showJob();
}

export async function eject() {
  const drive = await pickDrive("Eject which drive?");
  if (
    drive &&
    (await confirm("Eject the drive?", "Wait for the message before you unplug it.", "Eject"))
  ) {
    actAndSay("POST", `drives/${drive}/eject`);
  }
}

const share = (job) => (job.total_bytes ? job.done_bytes / job.total_bytes : 0);

function showJob() {
  dialog(capital(state.status.job.kind), (close) => {
    const { job } = state.status;
    const isRunning = job.state === "running";
    const ejectNow = async () => (await actAndSay("POST", `drives/${job.drive}/eject`)) && close();
    return [
      h("div.outcome", { id: "job" }, levelIcon(LEVELS[job.state]), h("p", {}, job.message)),
      isRunning &&
        job.total_bytes > 0 &&
        h("p.progress", {}, meter(share(job)), fixed(100 * share(job), 0, "%")),
      isRunning
        ? actions(
            button("Stop", () => act("POST", "job/cancel"), { key: "stop" }),
            button("Hide", () => close(), { key: "hide" }),
          )
        : actions(
            button("Done", () => close()),
            button("Eject", ejectNow, { class: "primary" }, "eject"),
          ),
    ];
  });
}

// A job that ends while its dialog is hidden keeps its chip until someone has looked.
let unseenJob = null;

export function jobChip(job) {
  if (job?.state === "running") unseenJob = job.id;
  else if (document.getElementById("job")) unseenJob = null;
  if (!job || job.id !== unseenJob) return null;
  const progress =
    job.state !== "running" ? job.state : job.total_bytes ? fixed(100 * share(job), 0, "%") : "…";
  return button(`${capital(job.kind)} ${progress}`, showJob, { class: "chip" });
}
