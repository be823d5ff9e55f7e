// Four questions, each answered in a word or a number that reads from across a tent.

import { h } from "../dom.js";
import * as format from "../format.js";
import { sparkline } from "../parts/chart.js";
import { levelIcon } from "../parts/icons.js";
import { meter } from "../parts/widgets.js";
import { every, fetched } from "../state.js";
import { goalOutlook, goalStrip } from "./samples.js";
import { firstStart } from "./setup.js";

const { capital, duration, fixed, joined, scaled } = format;

export function home(status) {
  if (!status.runs.length) return { title: "Waiting for the first run", body: firstStart(status) };
  const active = status.runs.filter(
    (run) => run.live || run.backlog_samples || run.redone_share != null,
  );
  const runs = active.length ? active : status.runs.slice(0, 1);
  return {
    title: runs.map(format.runTitle).join(" + "),
    body: [
      goal(runs),
      h(
        "div.answers",
        { key: "answers" },
        pace(status),
        data(status, runs),
        health(status),
        endurance(status),
      ),
    ],
  };
}

/** Of several runs, one that needs the user goes first, and is named. */
function goal(runs) {
  const urgency = (run) => ["met", "short", "on course", "early"].indexOf(run.goal?.state);
  const [run] = runs
    .filter((run) => run.goal || run.redone_share != null)
    .sort((a, b) => urgency(a) - urgency(b));
  if (!run) return null;
  const [level, headline, detail] = goalOutlook(run);
  const named = runs.length > 1 ? `${format.runTitle(run)}: ${headline}` : headline;
  return goalStrip("a", { href: `#/samples/${run.id}` }, [level, named, detail]);
}

const card = (id, screen, level, title, ...content) =>
  h("a.card.answer", { id, href: `#/${screen}`, class: level }, h("h2", {}, title), content);

const verdict = ({ verdict, level }, words = capital(verdict)) =>
  h("p.headline", { "--letters": Math.max(11, words.length + 2) }, levelIcon(level), words);

function forecast({
  progress,
  work_hours_left: hours,
  backlog_samples: backlog,
  samples_per_second: speed,
}) {
  const work = progress.backlog_seconds;
  if (progress.verdict === "catching up" && hours) return `Level in ${duration(3600 * hours)}`;
  if (progress.verdict === "falling behind") return `${duration(work)} to finish if stopped now`;
  if (progress.level !== "good" && backlog) {
    return work ? `${duration(work)} of work is waiting` : `${scaled(backlog)} samples are waiting`;
  }
  return speed ? `${scaled(speed)} samples a second` : "Nothing is waiting";
}

function pace(status) {
  const { progress } = status;
  const screen = status.choices.paused
    ? "controls"
    : progress.level === "error"
      ? "files"
      : "board";
  return card(
    "pace",
    screen,
    progress.level,
    "Basecalling",
    verdict(progress, progress.verdict === "idle" ? "All called" : undefined),
    h("p.lead", {}, forecast(status)),
    h("p.why", {}, progress.reason),
  );
}

function data(status, runs) {
  const sum = (name) => runs.reduce((total, run) => total + run[name], 0);
  const timeline =
    runs.length === 1 && fetched(`runs/${runs[0].id}`, every(10))?.statistics.timeline;
  const identity = status.demo?.identity;
  return card(
    "data",
    "run",
    "",
    runs.length > 1 ? `Good data, ${runs.length} runs` : "Good data",
    timeline && sparkline("Passed bases over time", format.runningTotals(timeline.pass_bases)),
    h("p.headline", { id: "bases", "--letters": 8 }, scaled(sum("pass_bases"), "b")),
    h("p.lead", {}, h("span", { id: "reads" }, format.count(sum("pass_reads"))), " reads"),
    h(
      "p.why",
      {},
      sum("bases") > 0 &&
        `${Math.floor((100 * sum("pass_bases")) / sum("bases"))}% of bases passed`,
      identity && [
        h("br"),
        "Measured identity ",
        h("span", { id: "identity" }, fixed(100 * identity, 1, "%")),
      ],
    ),
  );
}

function health({ health, board }) {
  const known = (value, text) => value != null && text;
  return card(
    "health",
    "board",
    health.level,
    "Board",
    verdict(health),
    h(
      "p.lead",
      {},
      joined(
        known(board.celsius, fixed(board.celsius, 0, " °C")),
        known(board.watts, fixed(board.watts, 1, " W")),
        known(board.gpu_percent, `GPU ${fixed(board.gpu_percent, 0, "%")}`),
      ),
    ),
    h("p.why", {}, health.reason),
  );
}

/** Hours where they are known, else the amount. */
export function batteryOutlook(battery) {
  if (!battery) return { value: format.UNKNOWN, note: "Not set up", level: "" };
  const hours = battery.hours_left;
  const percent = `${battery.counted ? "About " : ""}${fixed(battery.percent, 0, "%")}`;
  const isShort = hours != null && (hours < 1 || battery.outlasts_work === false);
  const isLow = battery.discharging && battery.percent <= battery.reserve_percent;
  let note = hours == null ? "Measuring" : percent;
  if (battery.outlasts_work === false) note = `${percent}, less than the work`;
  return {
    value: hours == null ? fixed(battery.percent, 0, "%") : duration(3600 * hours),
    note: battery.discharging ? note : "Charging",
    share: battery.percent / 100,
    level: isLow ? "error" : isShort ? "warning" : "",
  };
}

function diskOutlook(disk) {
  if (!disk) return { value: format.UNKNOWN, note: "Not answering", level: "" };
  const [hours, free] = [disk.hours_left, scaled(Number(disk.free_bytes.toPrecision(2)), "B")];
  const isFull = disk.free_bytes < Math.min(2e9, 0.05 * disk.total_bytes);
  return {
    value: hours == null ? free : duration(3600 * hours),
    note: hours == null ? "Free" : `${free} free`,
    share: disk.free_bytes / disk.total_bytes,
    level: isFull ? "error" : hours != null && hours < 6 ? "warning" : "",
  };
}

function endurance({ board, disk }) {
  const halves = { Battery: batteryOutlook(board.battery), Disk: diskOutlook(disk) };
  const level = ["error", "warning"].find((l) => Object.values(halves).some((o) => o.level === l));
  return h(
    "a.card.answer.halves",
    { id: "endurance", href: "#/board/Battery", class: level },
    Object.entries(halves).map(([name, { value, note, share, level }]) =>
      h(
        "div",
        {},
        h("h2", {}, name, level && levelIcon(level)),
        h("p.headline", { "--letters": 2.15 * Math.max(5, value.length) }, value),
        h("p.lead", {}, share != null && meter(share, level)),
        h("p.why", {}, note),
      ),
    ),
  );
}
