// Keeps the status coming, and notices when it stops.

import { api, change, state } from "./state.js";

const SILENCE_MILLISECONDS = 3500; // the daemon speaks every second
const ASK_MILLISECONDS = 1000;
const STALLED_SECONDS = 10;
const ASKS_BETWEEN_STREAMS = 5;

let stream = null;
let silenceTimer;
let version;

function receive(status) {
  // After an upgrade, this page's code is older than the daemon's.
  if ((version ??= status.version) !== status.version) location.reload();
  clearTimeout(silenceTimer);
  silenceTimer = setTimeout(lose, SILENCE_MILLISECONDS);
  if (status.age_seconds > STALLED_SECONDS) change({ connection: "stalled", status: null });
  else change({ connection: "live", status, poweringOff: state.poweringOff && !!state.status });
}

function lose() {
  closeStream();
  if (state.connection !== "unpaired") change({ connection: "lost", status: null });
}

function closeStream() {
  stream?.close();
  stream = null;
}

function openStream() {
  stream = new EventSource("/api/v1/events");
  stream.addEventListener("status", (event) => receive(JSON.parse(event.data)));
  stream.onerror = closeStream;
}

/** Without a stream it asks each second, so a daemon with no stream to spare is still shown. */
async function ask(count) {
  if (!stream && !document.hidden) {
    try {
      const [session, status] = await Promise.all(
        ["session", "status"].map((route) => api("GET", route, undefined, 3000)),
      );
      state.onBoard = session.on_board;
      const isBack = state.connection !== "live";
      receive(status);
      if (isBack || count % ASKS_BETWEEN_STREAMS === 0) openStream();
    } catch {
      if (state.connection === "connecting") lose();
    }
  }
  setTimeout(ask, ASK_MILLISECONDS, count + 1);
}

export function connect() {
  // A phone in a pocket gives its stream up, and must not wake to yesterday's numbers.
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden) return;
    closeStream();
    clearTimeout(silenceTimer);
    if (state.connection !== "unpaired") change({ connection: "connecting", status: null });
  });
  ask(0);
}
