// What the page knows, and how it asks the daemon for more.

const PATIENCE_MILLISECONDS = 90_000; // mounting a drive can take a minute

export const state = {
  /** "connecting", "live", "lost", "stalled" or "unpaired" */
  connection: "connecting",
  status: null,
  onBoard: false,
  poweringOff: false,
  pendingActions: 0,
  toast: null,
};

const resources = new Map();
let draw = () => {};
let toastTimer;

export function drawWith(view) {
  draw = () => {
    for (const resource of resources.values()) resource.wanted = false;
    view();
    // What is off the screen is forgotten, so it can neither pile up nor come back stale.
    for (const [route, resource] of resources) if (!resource.wanted) resources.delete(route);
  };
}

export function change(values = {}) {
  Object.assign(state, values);
  draw();
}

export async function api(method, route, body, patienceMilliseconds = PATIENCE_MILLISECONDS) {
  const response = await fetch(`/api/v1/${route}`, {
    method,
    headers: body ? { "Content-Type": "application/json" } : {},
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(patienceMilliseconds),
  }).catch(() => {
    throw new Error("edged did not answer. Try again.");
  });
  const answer = await response.json();
  if (response.status === 401) change({ connection: "unpaired", status: null });
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** A route's answer, or undefined until it comes. It is asked for again when `version` changes. */
export function fetched(route, version) {
  const resource = resources.get(route) ?? resources.set(route, {}).get(route);
  resource.wanted = true;
  if (!resource.loading && resource.version !== version) {
    Object.assign(resource, { loading: true, version });
    api("GET", route, undefined, 5000)
      .catch(() => undefined)
      .then((answer) => {
        Object.assign(resource, { loading: false, answer });
        change();
        if (!answer) resource.version = undefined; // try again at the next status
      });
  }
  return resource.answer;
}

/** A version for `fetched` that changes this often. */
export const every = (seconds) => Math.floor(state.status.clock / seconds);

export function toast(text, level = "good") {
  clearTimeout(toastTimer);
  // A failure stays until it has been read and tapped.
  if (level === "good") toastTimer = setTimeout(() => change({ toast: null }), 4000);
  change({ toast: { text, level } });
}

/** Does something, says how it went, and shows its effect at once. Undefined if it failed. */
export async function act(method, route, body) {
  change({ pendingActions: state.pendingActions + 1 });
  try {
    const answer = await api(method, route, body);
    for (const resource of resources.values()) resource.version = undefined;
    const status = await api("GET", "status").catch(() => state.status);
    if (state.connection === "live") change({ status });
    return answer;
  } catch (error) {
    toast(error.message, "error");
  } finally {
    change({ pendingActions: state.pendingActions - 1 });
  }
}

export async function actAndSay(method, route, body) {
  const answer = await act(method, route, body);
  if (answer) toast(answer.message);
  return answer;
}
