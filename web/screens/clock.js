// Sets the board's clock with plus and minus alone.

import { h } from "../dom.js";
import { actions, dialog } from "../parts/dialogs.js";
import { button, iconButton } from "../parts/widgets.js";
import { actAndSay, change, state } from "../state.js";

const EARLIEST = new Date(2026, 0, 1, 12); // a board without a clock battery wakes in 1970
const PARTS = {
  Day: ["Date", { day: "numeric" }],
  Month: ["Month", { month: "short" }],
  Year: ["FullYear", { year: "numeric" }],
  Hour: ["Hours", { hour: "2-digit" }],
  Minute: ["Minutes", { minute: "numeric" }],
};

/** A part wraps round without moving the others, as on an alarm clock. */
function stepped(time, part, by) {
  const values = Object.fromEntries(
    Object.values(PARTS).map(([name]) => [name, time[`get${name}`]()]),
  );
  values[part] += by;
  const month = (values.Month + 12) % 12;
  const days = new Date(values.FullYear, month + 1, 0).getDate();
  const day = part === "Date" ? ((values.Date + days - 1) % days) + 1 : Math.min(values.Date, days);
  const year = Math.max(EARLIEST.getFullYear(), Math.min(2099, values.FullYear));
  return new Date(year, month, day, (values.Hours + 24) % 24, (values.Minutes + 60) % 60);
}

export async function setClock() {
  let time = new Date(Math.max(1000 * state.status.clock, EARLIEST));
  const chosen = await dialog("Set the clock", (close) => [
    h(
      "div.steppers",
      {},
      Object.entries(PARTS).map(([label, [part, style]]) => {
        const step = (by) => () => change(void (time = stepped(time, part, by)));
        return h(
          "div",
          {},
          iconButton("up", `Later ${label.toLowerCase()}`, step(1)),
          h("b", {}, time.toLocaleString("en-GB", style).padStart(2, "0")),
          iconButton("down", `Earlier ${label.toLowerCase()}`, step(-1)),
          h("small", {}, label),
        );
      }),
    ),
    h("p", {}, "A run in progress is not disturbed."),
    actions(
      !state.onBoard && button("Use this device's", () => close(new Date())),
      button("Set the clock", () => close(time), { class: "primary" }),
    ),
  ]);
  if (chosen) actAndSay("POST", "clock", { epoch_seconds: Math.round(chosen / 1000) });
}
