// The frame around the screens, and what stands in for them when the daemon cannot be heard.

import { h, patch } from "./dom.js";
import { clockTime, count } from "./format.js";
import { connect } from "./live.js";
import { closeDialog, drawDialog, isDialogOpen, toastView } from "./parts/dialogs.js";
import { icon } from "./parts/icons.js";
import { empty, iconButton } from "./parts/widgets.js";
import { board } from "./screens/board.js";
import { controls } from "./screens/controls.js";
import { jobChip } from "./screens/drives.js";
import { files } from "./screens/files.js";
import { home } from "./screens/home.js";
import { pairFromLink, pairing } from "./screens/pairing.js";
import { run } from "./screens/run.js";
import { samples } from "./screens/samples.js";
import { targets } from "./screens/targets.js";
import { change, drawWith, state } from "./state.js";
import { switchTheme, theme } from "./theme.js";

// A screen takes the status and the rest of the address, and returns {title, body, tools}.
const SCREENS = {
  home: ["Home", home],
  run: ["Run", run],
  samples: ["Samples", samples],
  targets: ["Targets", targets],
  board: ["Board", board],
  files: ["Files", files],
  controls: ["Controls", controls],
};
const ABSENCES = {
  connecting: ["neutral", "Connecting", ""],
  lost: ["error", "No connection", "edged is not answering. This page reconnects by itself."],
  stalled: ["warning", "edged is stuck", "It is probably waiting for a disk. Check the cables."],
  off: ["power", "Powering off", "Wait for the board's light to go out before you unplug it."],
};

function navigation(name, status) {
  const offered = Object.entries(SCREENS).filter(([key]) => key !== "targets" || status.adaptive);
  const links = offered.map(([key, [label]]) => {
    const news = key === "files" && status.new_alerts;
    return h(
      "a",
      { href: `#/${key}`, "aria-current": key === name && "page" },
      icon(key),
      label,
      key === "targets" &&
        status.adaptive.ejecting &&
        h("span.count", { id: "ejecting" }, "On", h("span.unseen", {}, ", and ejecting")),
      news > 0 && h("span.count", {}, count(news), h("span.unseen", {}, " new alerts")),
    );
  });
  return h("nav", { "aria-label": "Screens" }, links);
}

function header(name, status, { title, tools }) {
  const alert = name === "home" && status.new_alerts && status.alerts.find((a) => !a.acknowledged);
  return h(
    "header",
    {},
    h("h1", { class: alert && "unseen" }, title),
    alert &&
      h(
        "a.banner",
        { class: alert.level, href: "#/files" },
        icon(alert.level),
        h("span", {}, alert.message),
      ),
    (status.simulated || status.board.simulated || status.adaptive?.simulated) &&
      h("span.badge", { id: "simulated" }, "Simulated"),
    jobChip(status.job),
    tools
      ? h("div.tools", {}, tools)
      : [
          h("time", {}, clockTime(status.clock)),
          iconButton(theme() === "dark" ? "sun" : "moon", "Switch the theme", switchTheme),
        ],
  );
}

function page() {
  const { connection, status, poweringOff } = state;
  const [, wanted, detail] = location.hash.split("/");
  if (connection === "unpaired") return h("main.alone", { key: connection }, pairing());
  if (poweringOff || connection !== "live") {
    const key = poweringOff ? "off" : connection;
    const [symbol, title, text] = ABSENCES[key];
    return h(
      "main.alone",
      { key, id: key },
      h("h1.unseen", {}, "edged"),
      h("div", { role: "alert" }, empty(symbol, title, h("p", {}, text))),
    );
  }
  const name = Object.hasOwn(SCREENS, wanted) ? wanted : "home";
  const screen = SCREENS[name][1](status, detail);
  return [
    navigation(name, status),
    header(name, status, screen),
    h(
      "main",
      { key: name, id: name, tabindex: 0, "aria-busy": state.pendingActions > 0 },
      screen.body,
    ),
  ];
}

drawWith(() => {
  document.documentElement.dataset.theme = theme();
  if (!state.status || state.poweringOff) closeDialog();
  patch(document.getElementById("app"), page(), !isDialogOpen() && toastView());
  drawDialog();
});
addEventListener("hashchange", () => pairFromLink().then(() => change()));
// A long press with a glove is still a tap.
addEventListener("contextmenu", (event) => event.pointerType === "touch" && event.preventDefault());
change();
await pairFromLink();
connect();
