import { fmt } from "../kit/index.js";

/** Formats a sum over the priced requests. Where there are none it is unknown, not zero. */
export const dollarsOf = (stats) => (sum) => fmt.usd(stats.priced_requests ? sum : null);
