import { diffs, hasText, modelCalls, withoutText } from "../diff/changes.js";
import { empty, exactSaving, fmt, h, isLead, linkHere, linkTo, load, note, notice, panel, part } from "../kit/index.js";
import { contextChart } from "../parts/context.js";

const REQUESTS_PER_PAGE = 100;
const TURNS_AT_ONCE = 10;

function turn(request, transcript) {
  const summary = [`Request ${request.id} · ${fmt.plural(request.saved_unique, "token")} newly removed · saved `, exactSaving(request.total_saved_usd)];
  const actions = transcript.state !== "fetched" && h("a.button.small", { href: linkHere({ req: request.id }) }, "Open request");
  return panel({ title: fmt.instant(request.ts), level: 3, summary, actions }, diffs(request, transcript), request.extractions.length > 0 && modelCalls(request, transcript));
}

const isShown = (request) => request.content.some(hasText) || request.extractions.length > 0;

/** A long session holds thousands of diffs, so they are fetched by the page and drawn a few turns at a time. */
async function turns(view, read, transcript, waiting, offset) {
  const hasMorePages = () => offset < transcript.total && ["hot", "fetched", "missing", "damaged", "unreachable"].includes(transcript.state);
  while (waiting.length <= TURNS_AT_ONCE && hasMorePages()) {
    waiting = [...waiting, ...(await read(offset)).requests.filter(isShown)];
    offset += REQUESTS_PER_PAGE;
  }
  const rest = waiting.slice(TURNS_AT_ONCE);
  const onclick = (event) => event.currentTarget.replaceWith(load(view, () => turns(view, read, transcript, rest, offset)));
  return [waiting.slice(0, TURNS_AT_ONCE).map((request) => turn(request, transcript)), rest.length > 0 && h("button", { type: "button", onclick }, "Show later turns")];
}

export default function sessionDrawer(view, id) {
  let fetch;
  const read = (offset) => view.get(`sessions/${encodeURIComponent(id)}/transcript`, { fetch, offset, limit: REQUESTS_PER_PAGE });

  function fetchArchived() {
    fetch = 1;
    view.forget();
    draw();
  }

  const { element, draw } = part(view, async () => {
    const transcript = await read(0).catch((error) => (error.body?.state ? error.body : Promise.reject(error)));
    const { state, requests, total, listed, archive } = transcript;
    if (state === "unknown_session" && isLead()) return empty("This is not one of your sessions", "Only its owner and the managers can read a session.");
    if (state === "unknown_session") return withoutText(state);
    return [
      contextChart(await view.get(`sessions/${encodeURIComponent(id)}/context`)),
      note("Only the messages that context-guru rewrote are here, in order: this is not the whole conversation. ",
        listed > 0 && h("a", { href: linkTo("requests", { session: id }) }, listed < total ? `List the ${fmt.plural(listed, "request")} not yet archived` : `List its ${fmt.plural(listed, "request")}`)),
      state === "hot" && archive && notice("info", "Its earlier turns are in cold storage. ", h("button.small", { type: "button", onclick: fetchArchived }, "Fetch from the archive")),
      state === "fetched" && notice("info", "Fetched from cold storage for this view. Nothing was copied back."),
      withoutText(state, transcript, fetchArchived),
      await turns(view, read, transcript, requests.filter(isShown), REQUESTS_PER_PAGE),
    ];
  });
  return element;
}
