// Report a purchase and get picks: node examples/client.mjs HOST:PORT PERSON ITEM
// If the service has a token, put it in NEARWISE_TOKEN. Keep it on your server, never in a browser.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

const ATTEMPTS = 8; // over about 13 seconds
const BUSY = [502, 503, 504];

// Tries again while the service is away or busy. Any other refusal is for you to fix.
async function call(address, method, path, body) {
  const headers = { "Content-Type": "application/json" };
  if (process.env.NEARWISE_TOKEN) headers.Authorization = `Bearer ${process.env.NEARWISE_TOKEN}`;
  let problem;
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    if (attempt) await sleep(50 * 2 ** attempt * (0.5 + Math.random()));
    let answer, text;
    try {
      const options = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(15_000) };
      answer = await fetch(`http://${address}${path}`, options);
      text = await answer.text();
    } catch (error) {
      problem = `no answer: ${error.cause ?? error}`;
      continue;
    }
    if (answer.ok) return JSON.parse(text || "null");
    problem = `${answer.status} ${text}`;
    if (!BUSY.includes(answer.status)) break;
  }
  throw new Error(`${method} ${path}: ${problem}`);
}

const [address, person, item] = process.argv.slice(2);
const path = `/v1/people/${encodeURIComponent(person)}`;
// Every attempt has the same key, so the purchase counts once. An order line's id is a good key.
await call(address, "POST", `${path}/events`, { item, event: "purchase", key: randomUUID() });
const { picks } = await call(address, "POST", `${path}/picks`, { count: 3 });
for (const pick of picks) console.log(pick.item, pick.title ?? "");
