// The board's own browser forgets everything at each start, so the daemon keeps its theme.

import { act, change, state } from "./state.js";

let boardTheme = "dark";

export function theme() {
  boardTheme = state.status?.choices.theme ?? boardTheme;
  return state.onBoard ? boardTheme : (localStorage.getItem("theme") ?? "dark");
}

export function switchTheme() {
  const other = theme() === "dark" ? "sunlight" : "dark";
  if (state.onBoard) return act("PATCH", "choices", { theme: other });
  localStorage.setItem("theme", other);
  change();
}
