// Shows /api/v1/status. Text from files reaches the page only through textContent.

const POLL_MILLISECONDS = 1000;
const PATIENCE_MILLISECONDS = 3000;

const whole = new Intl.NumberFormat("en").format;
const byId = (id) => document.getElementById(id);

function short(value) {
  const [factor, prefix] = [[1e9, " G"], [1e6, " M"], [1e3, " k"]].find(([f]) => value >= f) ?? [];
  return factor ? (value / factor).toFixed(1) + prefix : whole(Math.round(value));
}

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function tile(id, value, note) {
  byId(id).textContent = value;
  byId(`${id}-note`).textContent = note;
}

function runRow(run) {
  const name = (run.sample_id ?? run.name) + (run.simulated ? " (simulated)" : "");
  const cells = [name, run.model ?? "none yet", run.state, whole(run.reads), short(run.bases)];
  const row = document.createElement("tr");
  row.append(...cells.map((text) => element("td", text)));
  return row;
}

function showBoard({ board, governor }) {
  const { battery, stale } = board;
  const sensor = (id, value, text, note) => {
    byId(`${id}-tile`).hidden = value === null && (!stale || id === "battery");
    const origin = board.simulated ? "Simulated board" : "";
    const notes = stale ? ["No current reading"] : [note, origin];
    tile(id, value === null ? "Stale" : text(value), notes.filter(Boolean).join(". "));
  };
  const limit = board.throttle_celsius && `Throttles at ${board.throttle_celsius} °C`;
  const hours = battery?.hours_left && `${battery.hours_left.toFixed(1)} h left`;
  const cover = board.watts_cover === "GPU" ? "GPU only" : board.power_mode;
  sensor("watts", board.watts, (watts) => `${watts.toFixed(1)} W`, cover);
  sensor("celsius", board.celsius, (celsius) => `${celsius.toFixed(0)} °C`, limit);
  sensor("battery", battery?.percent ?? null, (percent) => `${percent.toFixed(0)}%`, hours);
  byId("governor").textContent = governor.action === "pace" ? governor.reason : "";
}

function show(status) {
  const { files, demo } = status;
  byId("simulated").hidden = !status.simulated;
  byId("alerts").replaceChildren(
    ...status.alerts.map((alert) => element("li", alert.message, `alert ${alert.level}`)),
  );
  tile(
    "reads",
    whole(status.reads),
    `${whole(status.skipped_reads)} skipped, ${whole(status.repeated_reads)} repeats`,
  );
  tile("bases", short(status.bases), `${short(status.pass_bases)} passed`);
  tile(
    "speed",
    short(status.samples_per_second),
    status.provider ? `on ${status.provider.replace("ExecutionProvider", "")}` : "",
  );
  tile(
    "backlog",
    short(status.backlog_samples),
    `Files: ${files.done} done, ${files.waiting} waiting, ${files.damaged} damaged`,
  );
  showBoard(status);
  byId("identity-tile").hidden = !demo;
  if (demo) {
    const identity = demo.identity === null ? "–" : `${(100 * demo.identity).toFixed(1)}%`;
    tile("identity", identity, `of ${whole(demo.reads)} simulated reads`);
  }
  byId("runs-table").hidden = status.runs.length === 0;
  byId("runs").replaceChildren(...status.runs.map(runRow));
  byId("folders").textContent =
    `Watching ${status.watching.join(", ")}. Publishing in ${status.output}.`;
}

async function poll() {
  let state = "disconnected";
  try {
    const signal = AbortSignal.timeout(PATIENCE_MILLISECONDS);
    const status = await (await fetch("/api/v1/status", { signal })).json();
    show(status);
    // Between two flushes of an open file the daemon rests, but the run is being called.
    state = status.state === "idle" && status.samples_per_second > 0 ? "basecalling" : status.state;
  } catch {
    // Shown below. Old numbers are hidden, so that they never pass for current ones.
  }
  byId("live").hidden = state === "disconnected";
  byId("lost").hidden = state !== "disconnected";
  Object.assign(byId("state"), { textContent: state, className: state });
  setTimeout(poll, POLL_MILLISECONDS);
}

poll();
