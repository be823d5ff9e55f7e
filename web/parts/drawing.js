// An element that draws SVG at its own size in pixels, and says what lies under a tap.

import { h, patch } from "../dom.js";

const READOUT_MILLISECONDS = 8000;

class Drawing extends HTMLElement {
  #draw;
  #tap = null;
  #timer;
  #size = { width: 0, height: 0 };
  #observer = new ResizeObserver(([{ contentRect }]) => {
    this.#size = contentRect;
    this.#rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
    this.#show();
  });
  #rem = 16;

  connectedCallback() {
    this.#observer.observe(this);
    this.onclick = (event) => {
      const { left, top } = this.getBoundingClientRect();
      this.#point({ x: event.clientX - left, y: event.clientY - top });
      this.#timer = setTimeout(() => this.#point(null), READOUT_MILLISECONDS);
    };
  }

  disconnectedCallback() {
    this.#observer.disconnect();
    clearTimeout(this.#timer);
  }

  set drawing(draw) {
    this.#draw = draw;
    this.#show();
  }

  #point(tap) {
    clearTimeout(this.#timer);
    this.#tap = tap;
    this.#show();
  }

  #show() {
    const { width, height } = this.#size;
    if (!width || !height) return;
    const { shapes, readout } = this.#draw({ width, height, rem: this.#rem, tap: this.#tap });
    patch(this, h("svg", { width, height }, shapes), readout && h("p.readout", {}, readout));
  }
}
customElements.define("edged-drawing", Drawing);

/** `draw` takes {width, height, rem, tap}, and returns {shapes, readout}. */
export const drawing = (label, draw) =>
  h("edged-drawing", { role: "img", "aria-label": label, drawing: draw });
