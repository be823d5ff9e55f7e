// The alerts, and every file's fate.

import { h } from "../dom.js";
import { count, counted, fileName, joined } from "../format.js";
import { levelIcon } from "../parts/icons.js";
import { button, iconButton, meter, segments } from "../parts/widgets.js";
import { act, actAndSay, change, every, fetched } from "../state.js";

const PAGE_FILES = 20;
const LEVELS = { damaged: "error", waiting: "neutral", done: "good" };
const LABELS = { damaged: "Damaged", waiting: "Waiting", done: "Done" };
let chosen = null;
let offset = 0;

export const files = (status) => ({
  title: "Files and alerts",
  body: [alerts(status), fates(status.files)],
});

const acknowledge = (id) => () => act("POST", `alerts/${id}/acknowledge`);

function alerts({ alerts: brief, new_alerts: news }) {
  const all = fetched("alerts", `${brief.map((alert) => alert.id)} ${news}`)?.alerts ?? [];
  const row = ({ id, level, message, acknowledged }) =>
    h(
      "li",
      { key: id },
      levelIcon(level),
      h("p", {}, message),
      !acknowledged && button("Got it", acknowledge(id)),
    );
  const seen = all.filter((alert) => alert.acknowledged);
  return h(
    "section.card",
    { id: "alerts" },
    h(
      "div.caption",
      {},
      h("h2", {}, news ? counted(news, "new alert") : "No new alerts"),
      news > 1 && button("Acknowledge all", acknowledge("all")),
    ),
    h("ul.items", {}, all.filter((alert) => !alert.acknowledged).map(row)),
    seen.length > 0 &&
      h(
        "details",
        {},
        h("summary", {}, `${seen.length} acknowledged, and still so`),
        h("ul.items", {}, seen.map(row)),
      ),
  );
}

function fileRow({ id, path, state, reason, reads, settled_reads: settled }) {
  const isUnderWay = settled < reads;
  const tally = isUnderWay
    ? `${count(settled)} of ${counted(reads, "read")}`
    : reads > 0 && counted(reads, "read");
  // Trying again cannot hurry a file that is only queued.
  const mayRetry =
    id > 0 && (state === "damaged" || (state === "waiting" && reason.includes(path)));
  return h(
    "li",
    { key: path },
    levelIcon(LEVELS[state]),
    h(
      "div",
      {},
      h("b", {}, fileName(path)),
      h("p", {}, joined(tally, reason.replace(path, "It") || path.slice(0, path.lastIndexOf("/")))),
      isUnderWay && meter(settled / reads),
    ),
    mayRetry && button("Retry", () => actAndSay("POST", `files/${id}/retry`), {}, "retry"),
  );
}

function fates(totals) {
  const state = chosen ?? Object.keys(LABELS).find((name) => totals[name]) ?? "done";
  if (offset >= totals[state]) offset = 0;
  const page = fetched(
    `files?state=${state}&offset=${offset}&limit=${PAGE_FILES}`,
    `${totals[state]} ${every(2)}`,
  );
  const options = Object.entries(LABELS).map(([name, label]) => [
    name,
    `${label} ${count(totals[name])}`,
  ]);
  const end = Math.min(offset + PAGE_FILES, totals[state]);
  const turn = (pages) => () => change(void (offset += pages * PAGE_FILES));
  return h(
    "section.card",
    { id: "fates" },
    h(
      "div.caption",
      {},
      h("h2", {}, "Signal files"),
      segments("State", options, state, (name) => ([chosen, offset] = [name, 0])),
    ),
    totals[state] > PAGE_FILES &&
      h(
        "div.pages",
        {},
        iconButton("left", "Earlier files", turn(-1), { disabled: offset === 0 }),
        `${count(offset + 1)} to ${count(end)}`,
        iconButton("right", "Later files", turn(1), { disabled: end === totals[state] }),
      ),
    totals[state]
      ? h("ul.items", {}, page?.files.map(fileRow))
      : h("p.note", {}, `No file is ${state}.`),
  );
}
