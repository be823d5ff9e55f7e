// Strokes on a grid of 24. Each level has a shape of its own, so none depends on its colour.

import { h } from "../dom.js";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const STROKES = {
  good: `${RING}M8 12.5l3 3 5-6.5`,
  neutral: `${RING}M8 12h8`,
  info: `${RING}M12 11v5.5M12 7.6v.1`,
  warning: "M12 3.5 2.5 20h19zM12 10v4.5M12 17.3v.1",
  error: "M8.3 3h7.4L21 8.3v7.4L15.7 21H8.3L3 15.7V8.3zM9 9l6 6M15 9l-6 6",
  home: "M4 4h6.5v6.5H4zM13.5 4H20v6.5h-6.5zM4 13.5h6.5V20H4zM13.5 13.5H20V20h-6.5z",
  run: "M2 14h3V6h4v12h4V9h4v5h5",
  samples:
    "M3.5 3.5h7M5 3.5V18a2 2 0 0 0 4 0V3.5M5 11h4M13.5 3.5h7M15 3.5V18a2 2 0 0 0 4 0V3.5M15 14h4",
  targets: `${RING}M12 8a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM12 12v.1`,
  board: "M7 7h10v10H7zM10 3v4M14 3v4M10 17v4M14 17v4M3 10h4M3 14h4M17 10h4M17 14h4",
  files: "M6 3h8l5 5v13H6zM14 3v5h5M9.5 13h6M9.5 17h6",
  controls: "M4 7h9M17 7h3M4 17h3M11 17h9M13 4.5h4v5h-4zM7 14.5h4v5H7z",
  sun: "M12 8a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM12 2v2.5M12 19.5V22M2 12h2.5M19.5 12H22M5 5l1.7 1.7M17.3 17.3 19 19M5 19l1.7-1.7M17.3 6.7 19 5",
  moon: "M10 3.5a8.8 8.8 0 1 0 10.5 10.5A7.5 7.5 0 0 1 10 3.5z",
  pause: "M7 5h3v14H7zM14 5h3v14h-3z",
  play: "M7 4.5v15L19.5 12z",
  gauge: "M4.5 18.5a9 9 0 1 1 15 0M12 14l4.5-5",
  model: "M12 3 3 8l9 5 9-5zM3 12.5l9 5 9-5M3 16.5l9 5 9-5",
  battery: "M2.5 7h17v10h-17zM22 10.5v3M6 10v4M9.5 10v4M13 10v4",
  import: "M12 3v12M7 10.5l5 5 5-5M4 17v3.5h16V17",
  export: "M12 16V4M7 8.5l5-5 5 5M4 17v3.5h16V17",
  eject: "M12 4.5 4.5 14h15zM4.5 19h15",
  clock: `${RING}M12 7v5.3l3.5 2`,
  phone: "M7 2.5h10v19H7zM11 18h2",
  checks: "M3.5 6.5l2 2 3-4M3.5 16.5l2 2 3-4M12 7h9M12 17h9",
  power: "M12 3v9M7 6a8 8 0 1 0 10 0",
  down: "M6 9l6 6 6-6",
  up: "M6 15l6-6 6 6",
  left: "M15 6l-6 6 6 6",
  right: "M9 6l6 6-6 6",
  close: "M6 6l12 12M18 6 6 18",
  erase: "M8.5 5H21v14H8.5L2.5 12zM12 9.5l5 5M17 9.5l-5 5",
  retry: "M20 12a8 8 0 1 1-2.6-5.9M18.5 2.5v4.2h-4.2",
};

export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d: STROKES[name] }));

export const levelIcon = (level) =>
  h("span.level", { class: level, role: "img", "aria-label": level }, icon(level));
