// Everything that can be changed, a large tile each.

import { h } from "../dom.js";
import { capital, clockTime, fileName, fixed } from "../format.js";
import { askNumber, confirm, dialog, pick } from "../parts/dialogs.js";
import { icon } from "../parts/icons.js";
import { act, actAndSay, change, every, fetched, state } from "../state.js";
import { switchTheme, theme } from "../theme.js";
import { setClock } from "./clock.js";
import { eject, exportRun, importModel } from "./drives.js";
import { showPhones } from "./pairing.js";
import { pickRun } from "./run.js";
import { checkList } from "./setup.js";

const PROFILES = {
  performance: "As fast as heat allows",
  balanced: "A little cooler, for most runs",
  battery: "Cool and frugal, with the fastest model",
};
const TIERS = {
  auto: "The most accurate that keeps up",
  fast: "Least power, least accurate",
  hac: "High accuracy",
  sup: "Most accurate, and far slower",
};

const choose = (choices) => act("PATCH", "choices", choices);

export function controls({ choices, clock, board }) {
  const tile = (symbol, name, value, onclick, attributes) =>
    h(
      "button.card.tile",
      { type: "button", onclick, key: name, ...attributes },
      icon(symbol),
      h("b", {}, name),
      h("small", {}, value),
    );
  const capacity = choices.capacity_watt_hours;
  const sharing = choices.network ? "Shared" : "Pair one";
  const tiles = [
    choices.paused
      ? tile("play", "Resume", "Calling is paused", () => choose({ paused: false }), {
          class: "primary",
        })
      : tile("pause", "Pause", "Basecalling only", pause),
    tile("gauge", "Profile", capital(choices.profile), () => chooseProfile(choices.profile)),
    tile("model", "Model", fileName(choices.model), () => chooseModel(choices.model)),
    tile("battery", "Battery", capacity ? `${capacity} Wh` : "Enter capacity", () =>
      setBattery(capacity, board.battery),
    ),
    tile("export", "Export", "A run, to USB", () =>
      pickRun("Export which run?").then((id) => id && exportRun(id)),
    ),
    tile("import", "Import", "A model, from USB", importModel),
    tile("eject", "Eject", "A USB drive", eject),
    tile("phone", "Phones", state.onBoard ? sharing : "On the board only", showPhones, {
      disabled: !state.onBoard,
    }),
    tile(theme() === "dark" ? "moon" : "sun", "Theme", capital(theme()), switchTheme),
    tile("clock", "Clock", clockTime(clock), setClock),
    tile("checks", "Setup", "What is watched", () => dialog("Setup", checkList)),
    tile("power", "Power off", "Saves all first", powerOff),
  ];
  return { title: "Controls", body: h("div.tiles", {}, tiles) };
}

async function pause() {
  const text =
    "Sequencing goes on, and no read is lost. Calling waits until you resume, even after a restart.";
  if (await confirm("Pause basecalling?", text, "Pause")) choose({ paused: true });
}

async function chooseProfile(current) {
  const profile = await pick("Profile", () =>
    Object.entries(PROFILES).map(([value, note]) => ({
      value,
      title: capital(value),
      note,
      chosen: value === current,
    })),
  );
  if (profile) choose({ profile });
}

async function chooseModel(current) {
  const model = await pick("Model", () => {
    const models = fetched("models", every(5));
    const lacks = (tier) =>
      tier !== "auto" && !models.installed.some((name) => name.includes(`_${tier}@`));
    return models?.choices.map((value) => ({
      value,
      title: fileName(value),
      note: TIERS[value] && TIERS[value] + (lacks(value) ? " (not installed)" : ""),
      chosen: value === current,
    }));
  });
  const text =
    "Runs in progress switch to it, and then hold calls from two models. Reads are not called again.";
  if (model && model !== current && (await confirm(`Use ${fileName(model)}?`, text, "Switch")))
    choose({ model });
}

async function setBattery(capacity, battery) {
  const what = capacity
    ? await pick("Battery", () => [
        { value: "full", title: "It is full", note: "After charging or changing it" },
        {
          value: "charge",
          title: "Enter its charge",
          note: battery && `Now taken to be ${fixed(battery.percent, 0, "%")}`,
        },
        { value: "capacity", title: "Change its capacity", note: `Now ${capacity} Wh` },
        {
          value: "none",
          title: "There is no battery",
          note: "On mains power, nothing is counted down",
        },
      ])
    : "capacity";
  if (what === "capacity") {
    const help =
      "It is printed on the battery. For a power bank, multiply its Ah by 3.7. It is taken to be full.";
    const wattHours = await askNumber("Battery capacity", {
      unit: "Wh",
      least: 1,
      most: 100_000,
      help,
    });
    if (wattHours) choose({ capacity_watt_hours: wattHours });
  } else if (what === "none") {
    choose({ capacity_watt_hours: null });
  } else if (what) {
    const help = "As the battery's own display shows it.";
    const percent =
      what === "full"
        ? 100
        : await askNumber("Battery charge", { unit: "%", least: 0, most: 100, help });
    if (percent != null) actAndSay("POST", "battery", { percent });
  }
}

async function powerOff() {
  const isLive = state.status.runs.some((run) => run.live);
  const text = `${isLive ? "A run seems to be in progress, and sequencing on this board would stop. " : ""}All calls are saved first, and calling carries on at the next start.`;
  if (
    (await confirm("Power off?", text, "Power off", "danger")) &&
    (await act("POST", "power-off"))
  ) {
    change({ poweringOff: true });
  }
}
