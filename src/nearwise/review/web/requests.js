// An error with a `status` is the server's refusal. Without one, nobody knows what arrived.

const PATIENCE = 15_000;

async function request(path, options = {}) {
  const headers = { "Content-Type": "application/json" };
  // A header cannot hold a curly quote, and no token does.
  if (/[^!-~]/.test(sessionStorage.token ?? "")) throw Object.assign(new Error("Wrong token"), { status: 401 });
  if (sessionStorage.token) headers.Authorization = `Bearer ${sessionStorage.token}`;
  const response = await fetch(`api/${path}`, { headers, ...options });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  throw Object.assign(new Error(detail), { status: response.status });
}

export async function ask(path, body = undefined) {
  const method = body ? "POST" : "GET";
  const signal = AbortSignal.timeout(PATIENCE);
  return (await request(path, { method, signal, body: JSON.stringify(body) })).json();
}

export const exportAll = async () => (await request("export", { method: "POST" })).json();

// Links and images cannot send the token, so their content is fetched for them.
export const addressOf = async (path) => URL.createObjectURL(await (await request(path)).blob());
