// The flow cell, a square for each channel.

import { h } from "../dom.js";
import { counted, scaled } from "../format.js";
import { drawing } from "./drawing.js";

const SHADES = 5;

export function channelMap(channels) {
  const { columns, rows, column, row, reads, bases, active } = channels;
  // The brightest shade starts below the best channel, or one giant read would dim all the rest.
  const producing = bases.filter(Boolean).sort((a, b) => a - b);
  const full = producing[Math.floor(0.95 * (producing.length - 1))] ?? 1;
  const kindOf = (index) => {
    if (!active[index]) return reads[index] ? "silent" : "shade0";
    return `shade${Math.max(1, Math.min(SHADES, Math.ceil((SHADES * bases[index]) / full)))}`;
  };

  return drawing(
    `The channels of the ${channels.flow_cell} flow cell`,
    ({ width, height, tap }) => {
      const [across, fitting] = [width / columns, height / rows];
      const down = Math.min(fitting, across);
      const wide = Math.min(across, 1.4 * down);
      const [left, top] = [(width - wide * columns) / 2, (height - down * rows) / 2];
      const square = (index, inset) => {
        const [x, y] = [left + column[index] * wide + inset, top + row[index] * down + inset];
        const [w, d] = [(wide - 2 * inset).toFixed(1), (down - 2 * inset).toFixed(1)];
        return `M${x.toFixed(1)} ${y.toFixed(1)}h${w}v${d}h-${w}z`;
      };
      const outlines = {};
      reads.forEach((_, index) => {
        const kind = kindOf(index);
        outlines[kind] =
          (outlines[kind] ?? "") + square(index, down * (kind === "silent" ? 0.2 : 0.07));
      });
      const [c, r] = tap
        ? [Math.floor((tap.x - left) / wide), Math.floor((tap.y - top) / down)]
        : [];
      const tapped = reads.findIndex((_, index) => column[index] === c && row[index] === r);
      const shapes = Object.entries(outlines).map(([kind, d]) => h("path", { class: kind, d }));
      if (tapped < 0) return { shapes };
      return {
        shapes: [shapes, h("path.cursor", { d: square(tapped, 0) })],
        readout: `Channel ${tapped + 1}: ${counted(reads[tapped], "read")}, ${scaled(bases[tapped], "b")}`,
      };
    },
  );
}
