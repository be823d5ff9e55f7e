// Small pieces that several screens share.

import { h } from "../dom.js";
import { change } from "../state.js";
import { icon } from "./icons.js";

export const button = (label, onclick, attributes = {}, symbol = null) =>
  h("button", { type: "button", onclick, ...attributes }, symbol && icon(symbol), label);

export const iconButton = (symbol, label, onclick, attributes = {}) =>
  button(null, onclick, { class: "square", "aria-label": label, ...attributes }, symbol);

/** `share` is from 0 to 1. The number that it draws always stands beside it as text. */
export const meter = (share, level = "") =>
  h("span.meter", { class: level, "--share": Math.max(0, Math.min(1, share)) });

/** `options` maps each value to its label. */
export function segments(label, options, chosen, choose, className) {
  const buttons = [...options].map(([value, text]) =>
    button(text, () => change(void choose(value)), { "aria-pressed": value === chosen }),
  );
  return h("div.segments", { role: "group", "aria-label": label, class: className }, buttons);
}

/** `rows` are [name, value, id]. */
export const figures = (rows) =>
  h(
    "dl.figures",
    {},
    rows.map(([name, value, id]) => h("div", {}, h("dt", {}, name), h("dd", { id }, value))),
  );

export const legend = (entries) =>
  h(
    "span.legend",
    {},
    Object.entries(entries).map(([kind, name]) => h("span", {}, h("i", { class: kind }), name)),
  );

/** A small screen shows the chosen panel and tabs for the rest; any other shows them all. */
export function panels(all, chosen, choose) {
  const tabs = all.map((panel) => [panel.tab, panel.tab]);
  const sections = all.map(({ tab, title, key, note, body }) =>
    h(
      "section.card.panel",
      { class: tab === chosen && "chosen", "data-panel": tab },
      h("div.caption", {}, h("h2", {}, title), key && legend(key)),
      body,
      note && h("p.note", {}, note),
    ),
  );
  return [segments("Plot", tabs, chosen, choose, "tabs"), h("div.panels", {}, sections)];
}

export const empty = (symbol, title, ...content) =>
  h("div.empty", {}, icon(symbol), h("h2", {}, title), content);
