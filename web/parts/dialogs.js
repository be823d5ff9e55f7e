// One dialog at a time. Each resolves to its answer, or to undefined if it is closed.

import { h, patch } from "../dom.js";
import { fileName } from "../format.js";
import { change, state } from "../state.js";
import { icon, levelIcon } from "./icons.js";
import { button, iconButton } from "./widgets.js";

const element = document.querySelector("dialog");
let current = null;

/** `view` is given the function that closes the dialog, and is drawn again with every change. */
export function dialog(title, view, className = "") {
  closeDialog();
  return new Promise((resolve) => {
    current = { title, view, className, resolve };
    change({ toast: state.toast?.level === "error" ? state.toast : null });
  });
}

export function closeDialog(answer) {
  const closing = current;
  current = null;
  element.close();
  patch(element);
  closing?.resolve(answer);
}

export function drawDialog() {
  if (!current) return;
  const { title, view, className } = current;
  const close = (answer) => change(void closeDialog(answer));
  element.className = className;
  element.oncancel = () => close();
  patch(
    element,
    h(
      "div.heading",
      {},
      h("h2", { id: "dialog-title", tabindex: -1, autofocus: "" }, title),
      iconButton("close", "Close", () => close()),
    ),
    h("div.content", {}, view(close)),
    toastView(),
  );
  if (!element.open) element.showModal();
}

export const isDialogOpen = () => current !== null;

export const toastView = () =>
  h(
    "div.toasts",
    { role: "status" },
    state.toast &&
      button([levelIcon(state.toast.level), state.toast.text], () => change({ toast: null })),
  );

export const actions = (...buttons) => h("div.actions", {}, buttons);

export const confirm = (title, text, verb, className = "primary") =>
  dialog(title, (close) => [
    h("p", {}, text),
    actions(
      button("Cancel", () => close()),
      button(verb, () => close(true), { class: className }),
    ),
  ]);

/** `options` returns [{value, title, note, chosen}], or undefined while they are on their way. */
export const pick = (title, options, whenNone = "") =>
  dialog(title, (close) => {
    const all = options();
    if (!all?.length) return h("p", {}, all ? whenNone : "Looking…");
    return h(
      "div.options",
      {},
      all.map(({ value, title, note, chosen }) =>
        button(
          [h("span", {}, h("b", {}, title), note && h("small", {}, note)), chosen && icon("good")],
          () => close(value),
          { key: JSON.stringify(value), "aria-current": Boolean(chosen) },
        ),
      ),
    );
  });

/** One of the `paths` that a search, which is still under way, resolves to. */
export function pickPath(title, search, whenNone) {
  let found;
  search.then((answer) => change(void (found = answer?.paths ?? [])));
  const option = (path) => ({
    value: path,
    title: fileName(path),
    note: path.includes("/") && path,
  });
  return pick(title, () => found?.map(option), whenNone);
}

/** `entry` holds the typed `text`. The key beside the 0 is a decimal point if `point`. */
export function keypad(entry, longest, point = false) {
  const type = (text) => change(void (entry.text = text.slice(0, longest)));
  const key = (digit, disabled) => button(digit, () => type(entry.text + digit), { disabled });
  return h(
    "div.keypad",
    { role: "group", "aria-label": "Keypad" },
    [..."123456789"].map((digit) => key(digit)),
    point ? key(".", entry.text.includes(".")) : h("span", {}),
    key("0"),
    iconButton("erase", "Erase", () => type(entry.text.slice(0, -1))),
  );
}

export function askNumber(title, { unit, least, most, help }) {
  const entry = { text: "" };
  return dialog(title, (close) => {
    const value = entry.text ? Number(entry.text) : NaN;
    const disabled = !(value >= least && value <= most);
    return h(
      "div.entry",
      {},
      h(
        "div",
        {},
        h("output", {}, entry.text, h("small", {}, unit)),
        h("p", {}, entry.text && disabled ? `It must be from ${least} to ${most}.` : help),
        actions(button("Save", () => close(value), { class: "primary", disabled })),
      ),
      keypad(entry, 6, true),
    );
  });
}
