// Requests to the service, and why they failed.

import { askForToken, token } from "./token.js";

const PATIENCE_MS = 30_000;

// Its message can follow "because". If `isRefusal`, it is certain that nothing was changed.
export class Failure extends Error {
  constructor(cause, status = 0) {
    super(cause);
    this.status = status;
    this.isRefusal = status >= 400 && status < 500;
  }
}

// path`people/${name}` escapes the name. A browser would read ".." as a step up, to another route.
export const path = (fixed, ...names) => String.raw({ raw: fixed }, ...names.map((name) => {
  if (/^\.{0,2}$/.test(name)) throw new Failure(`a browser cannot put “${name}” in an address`, 400);
  return encodeURIComponent(name);
}));

// An integer id past 2⁵³ would be rounded, so it is kept as text, which the server also takes.
const keepLongIds = (_, value, parsed) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(parsed?.source) ? parsed.source : value;

function parse(text) {
  try {
    return JSON.parse(text, keepLongIds);
  } catch {
    return null;
  }
}

export async function ask(route, method = "GET", body = undefined) {
  const sent = token();
  const headers = { "Content-Type": "application/json", ...(sent && { Authorization: `Bearer ${sent}` }) };
  const options = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(PATIENCE_MS) };
  let response, answer;
  try {
    response = await fetch(`v1/${route}`, options);
    answer = parse(await response.text());
  } catch (error) {
    throw new Failure(error.name === "TimeoutError" ? "the server took too long" : "the server cannot be reached");
  }
  if (response.ok && answer) return answer;
  if (response.status === 401) {
    if (sent === token()) askForToken(sent ? "Wrong token. Check it and try again." : "");
    throw new Failure("the server asked for its token", 401);
  }
  const cause = typeof answer?.detail === "string" ? answer.detail.replace(/; try again$/, "")
    : response.ok ? "something other than nearwise answered"
      : `the server is not answering properly (error ${response.status})`;
  throw new Failure(cause, response.status);
}

// For a route that may have nothing to give.
export const unless = (status) => (failure) => {
  if (failure.status !== status) throw failure;
  return null;
};

// Answers can overtake each other. Each turn can ask whether it is still the latest.
export function turns() {
  let latest = 0;
  return () => {
    const own = ++latest;
    return () => own === latest;
  };
}
