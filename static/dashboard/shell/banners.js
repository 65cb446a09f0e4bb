// What holds for every figure on the page.

import { get } from "../kit/api.js";
import { notice } from "../kit/blocks.js";
import { fill, h } from "../kit/dom.js";
import { plural } from "../kit/format.js";
import { viewer } from "../kit/layout.js";

export async function drawBanners() {
  // The view itself reports a server that is failing.
  const [{ capture = {} }, { requests = [] }] = await Promise.all([get("capture"), get("requests", { limit: 1, tenant: viewer.hosted ? "me" : "" })]).catch(() => [{}, {}]);
  fill(document.getElementById("banners"),
    Object.values(viewer.degraded).map((trouble) => notice("bad", h("strong", "Degraded. "), trouble)),
    viewer.simulated && notice("info", h("strong", "Simulated data. "), "Made-up conversations, sent through the real proxy to a simulated provider. They save more than real ones do."),
    capture.mode === "observe" && notice("warning", h("strong", "Observe mode. "), "New requests go out unchanged, so they save nothing. The Overview shows what the preset would have saved."),
    requests[0]?.subscription && notice(undefined, h("strong", "Subscription login. "), "Dollars on this page are API-equivalent: what the same tokens would cost on the API."),
    capture.dropped > 0 && notice("warning", h("strong", "Totals are short. "), `${plural(capture.dropped, "request")} went unrecorded since the proxy started. The server's log says why.`),
    capture.unmeasured > 0 && notice("info", h("strong", "Some savings were not measured. "), `The proxy was too busy to count the tokens of ${plural(capture.unmeasured, "request")} since it started. Their cost is in every total, with no saving claimed.`),
    capture.set_aside > 0 && notice("info", h("strong", "The database fell behind. "), `${plural(capture.set_aside, "request")} had to wait on disk. Their cost is added when it catches up, without their text or inventory.`));
}
