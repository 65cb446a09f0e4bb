import { apiUrl } from "../kit/api.js";
import { fill, h, part } from "../kit/index.js";

const PAUSE_MS = 1000;

/**
 * A `part` that is drawn again as requests arrive, while `isFollowing()`. `pulse` says whether it is live.
 *
 * An event is only a signal to ask again, so that the server stays the one judge of what the filters match.
 */
export function feed(view, render, isFollowing = () => true) {
  const { element, draw, shouldWait } = part(view, () => {
    view.forget();
    return render();
  });
  if (!view.isLive) return { element, draw };

  const pulse = h("span.pulse", "Connecting");
  const report = (text) => fill(pulse, text).classList.toggle("on", text === "Live");
  let events;
  let isStale = false;

  // A browser allows six connections to one server, so a page that nobody sees gives its own back.
  function connect() {
    events?.close();
    if (document.hidden) return;
    events = new EventSource(apiUrl("events", { tenant: view.params.tenant, team: view.params.team }));
    // On `open` too: a request may have arrived while there was no stream.
    for (const name of ["open", "request"]) events.addEventListener(name, () => (isStale = true));
    events.addEventListener("open", () => report("Live"));
    events.addEventListener("error", () => report(events.readyState === EventSource.CLOSED ? "Not live" : "Reconnecting"));
  }

  const timer = setInterval(() => {
    if (!isStale || element.ariaBusy || events.readyState !== EventSource.OPEN) return;
    isStale = !isFollowing() || shouldWait();
    report(isStale ? "Paused while you read" : "Live");
    if (!isStale) draw();
  }, PAUSE_MS);
  connect();
  document.addEventListener("visibilitychange", connect, { signal: view.signal });
  view.onEnd(() => {
    clearInterval(timer);
    events?.close();
  });
  return { element, draw, pulse };
}
