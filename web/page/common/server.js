// Requests to `podprof view`. Addresses are relative, so they work behind a proxy's path.

import { element, fill } from "./dom.js";

export const pageQuery = new URLSearchParams(location.search);
export const currentRun = pageQuery.get("run") ?? ".";

export function serverAddress(path, parameters = {}) {
  const query = new URLSearchParams(parameters);
  if (pageQuery.has("token")) query.set("token", pageQuery.get("token"));
  return `${path}?${query}`;
}

/** A failure's message is for the reader. */
export async function request(route, parameters) {
  const response = await fetch(serverAddress(`api/${route}`, parameters)).catch(() => {
    throw new Error("podprof view does not answer; see whether it and its tunnel still run");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const ask = async (route, parameters) => (await request(route, parameters)).json();

export const progressNote = (text) =>
  element("p.progress", { role: "status" }, element("progress", { "aria-label": text }), text);
export const problemNote = (error) => element("p.bad.problem", { role: "alert" }, error.message);

/** Shows progress in `node` until `promise` settles, and then its error if it has one. */
export async function withProgress(node, text, promise) {
  fill(node, progressNote(text));
  try {
    const answer = await promise;
    fill(node);
    return answer;
  } catch (error) {
    fill(node, problemNote(error));
  }
}
