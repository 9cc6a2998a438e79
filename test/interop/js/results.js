// What the plane adds to a server's answers.

/** @typedef {{_meta?: Record<string, unknown>}} Result */

const metaAction = "actionplane/action";

/** @param {Result} result */
export const actionOf = (result) => result._meta?.[metaAction];

/** A result, less the plane's note and the name of whoever answered. @param {Result} result */
export function serversPart({ _meta, ...result }) {
  const own = [metaAction, "io.modelcontextprotocol/serverInfo"];
  return { ...result, _meta: Object.entries(_meta ?? {}).filter(([key]) => !own.includes(key)) };
}

/** Tools by name, less the plane's own. @param {{name: string}[]} tools */
export const serversTools = (tools) =>
  Object.fromEntries(tools.filter(({ name }) => name !== "actionplane_wait").map((tool) => [tool.name, tool]));
