// All that a view needs. dashboard/README.md shows how to add one.

export { accountColumn, accountName } from "./accounts.js";
export { once } from "./actions.js";
export { ApiError, get, send } from "./api.js";
export * from "./blocks.js";
export * from "./charts.js";
export * from "./dom.js";
export * as fmt from "./format.js";
export { isLead, isManager, isTeamView, viewer } from "./layout.js";
export { change, linkHere, linkTo, remember } from "./route.js";
export * from "./states.js";
export * from "./table.js";
