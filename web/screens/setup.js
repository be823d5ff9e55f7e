// What is being watched, and what is missing.

import { h } from "../dom.js";
import { actions } from "../parts/dialogs.js";
import { levelIcon } from "../parts/icons.js";
import { button } from "../parts/widgets.js";
import { every, fetched } from "../state.js";
import { importModel } from "./drives.js";

const currentChecks = () => fetched("setup", every(2))?.checks ?? [];

export const checkList = () =>
  h(
    "ul.checks",
    {},
    currentChecks().map(({ name, level, text }) =>
      h("li", {}, levelIcon(level), h("b", {}, name), h("span", {}, text)),
    ),
  );

export function firstStart(status) {
  const faults = currentChecks().filter((check) => check.level === "error");
  const lacksModel = faults.some((check) => check.name === "Model");
  const verdict = status.state === "paused" ? "Paused" : "Ready";
  return h(
    "section.card.first-start",
    {},
    h(
      "div.caption",
      {},
      h(
        "div",
        {},
        h(
          "h2",
          {},
          faults.length
            ? "Something is missing"
            : status.state === "starting"
              ? "Starting"
              : verdict,
        ),
        h("p", {}, "Start a run in MinKNOW, with its own basecalling off."),
      ),
      lacksModel && actions(button("Import a model", importModel, { class: "primary" }, "import")),
    ),
    checkList(),
  );
}
