// Both sides of pairing: the board that invites, and the phone that asks.

import { h } from "../dom.js";
import { dateAndTime, duration } from "../format.js";
import { actions, confirm, dialog, keypad } from "../parts/dialogs.js";
import { button } from "../parts/widgets.js";
import { act, actAndSay, api, change, every, fetched, toast } from "../state.js";

const CODE_DIGITS = 8;
const QUIET_MODULES = 4; // the white border that a QR code needs
const typed = { text: "" };

const grouped = (code) => `${code.slice(0, 4)} ${code.slice(4)}`.trim();

async function pair(code) {
  const name = /iPhone|iPad|Android|Windows|Mac|Linux/.exec(
    navigator.userAgent.replace("Linux; ", ""),
  )?.[0];
  typed.text = "";
  try {
    await api("POST", "clients", { code, name: name ?? "A browser" });
    change({ connection: "connecting", toast: null });
  } catch (error) {
    toast(error.message, "error");
  }
}

export async function pairFromLink() {
  const [, screen, code] = location.hash.split("/");
  if (screen !== "pair") return;
  history.replaceState(null, "", "/");
  await pair(code ?? "");
}

export const pairing = () =>
  h(
    "div.card.entry",
    { id: "pairing" },
    h(
      "div",
      {},
      h("h1", {}, "Pair this device"),
      h(
        "p",
        {},
        "On the board's screen, open Controls, then Phones. Scan its QR code, or enter its number.",
      ),
      h("output", {}, grouped(typed.text)),
      actions(
        button("Pair", () => pair(typed.text), {
          class: "primary",
          disabled: typed.text.length < CODE_DIGITS,
        }),
      ),
    ),
    keypad(typed, CODE_DIGITS),
  );

function qrCode(rows) {
  const size = rows.length + 2 * QUIET_MODULES;
  const modules = rows.flatMap((row, y) =>
    [...row].map((dark, x) => (dark === "1" ? `M${x} ${y}h1v1h-1z` : "")),
  );
  const viewBox = `${-QUIET_MODULES} ${-QUIET_MODULES} ${size} ${size}`;
  return h(
    "svg.qr",
    { viewBox, role: "img", "aria-label": "QR code" },
    h("path", { d: modules.join("") }),
  );
}

async function invite(network) {
  if (!network.enabled) {
    const text =
      "edged will listen on the board's networks. Only devices that you pair can see or do anything.";
    if (!(await confirm("Allow other devices?", text, "Allow"))) return;
    if (!(await act("PUT", "network", { enabled: true }))) return;
  }
  const invitation = await act("POST", "invitation");
  if (!invitation) return;
  const endsAt = performance.now() + 1000 * invitation.seconds;
  let shown = 0;
  await dialog("Scan with the phone", (close) => {
    const secondsLeft = (endsAt - performance.now()) / 1000;
    const hasPaired = fetched("network", every(1))?.clients.length > network.clients.length;
    if (hasPaired || secondsLeft <= 0) queueMicrotask(() => close(hasPaired));
    const link = invitation.links[shown % invitation.links.length];
    return h(
      "div.invitation",
      {},
      qrCode(link.qr_rows),
      h(
        "div",
        {},
        h("p", {}, "It must be on the board's network. Without a camera, open"),
        h("b", {}, link.url),
        h("p", {}, "and enter"),
        h("output", {}, grouped(invitation.code)),
        h("p", {}, `Good for one device, for ${duration(Math.max(0, secondsLeft))}.`),
        invitation.links.length > 1 && button("Other address", () => change(void shown++)),
      ),
    );
  }).then((hasPaired) =>
    hasPaired ? toast("The device is paired.") : act("DELETE", "invitation"),
  );
}

async function revoke({ id, name }) {
  if (
    await confirm(
      `Revoke ${name}?`,
      "It is shut out at once, until it pairs again.",
      "Revoke",
      "danger",
    )
  ) {
    actAndSay("DELETE", `clients/${id}`);
  }
}

async function leaveNetwork() {
  const text = "Paired devices lose the dashboard until you allow them again.";
  if (await confirm("Stop sharing?", text, "Stop sharing"))
    act("PUT", "network", { enabled: false });
}

export const showPhones = () =>
  dialog("Phones and laptops", () => {
    const network = fetched("network", every(2));
    if (!network) return null;
    const { enabled, fixed, clients } = network;
    return [
      clients.length === 0 &&
        h("p", {}, "None is paired. A paired device can see and do what this screen can."),
      h(
        "ul.items",
        {},
        clients.map((client) =>
          h(
            "li",
            { key: client.id },
            h(
              "div",
              {},
              h("b", {}, client.name),
              h("p", {}, `Paired ${dateAndTime(client.paired_clock)}`),
            ),
            button("Revoke", () => revoke(client)),
          ),
        ),
      ),
      actions(
        enabled && !fixed && button("Stop sharing", leaveNetwork),
        !enabled &&
          clients.length > 0 &&
          button("Share again", () => act("PUT", "network", { enabled: true })),
        button("Pair a device", () => invite(network), { class: "primary" }),
      ),
    ];
  });
