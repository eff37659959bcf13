// The ways of reacting that a catalogue understands: its kinds of event, likes, or its ratings.

import { capital, short } from "./words.js";

const MOST_BUTTONS = 11;

// `step` is known if the catalogue was built from ratings. An end such as 0.5 tells of halves too.
function ratings(low, high, step) {
  const halves = 2 * (high - low) + 1, hasHalves = step === 0.5 || (!step && (low % 1 !== 0 || high % 1 !== 0));
  if (hasHalves && halves <= MOST_BUTTONS && Number.isInteger(2 * low) && Number.isInteger(halves)) {
    return Array.from({ length: halves }, (_, at) => low + at / 2);
  }
  const first = Math.ceil(low), wholes = Math.floor(high) - first + 1;
  const isFewWholes = wholes <= MOST_BUTTONS && (wholes >= 3 || (wholes === 2 && high - low === 1));
  if (isFewWholes) return Array.from({ length: wholes }, (_, at) => first + at);
  return [low, ...[0.25, 0.5, 0.75].map((share) => low + share * (high - low)), high];
}

// Each choice has a label, and either a reward or an event.
export function scaleOf({ reward_range: [low, high], reward_step: step, weights }) {
  if (weights) {
    const kinds = Object.keys(weights).sort((one, other) => weights[other] - weights[one]);
    return { kind: "events", low, high, choices: kinds.map((event) => ({ label: capital(event), event })) };
  }
  if (low === 0 && high === 1) {
    return { kind: "likes", low, high, choices: [{ label: "Like", reward: 1 }, { label: "Dislike", reward: 0 }] };
  }
  return { kind: "ratings", low, high, choices: ratings(low, high, step).map((reward) => ({ label: short(reward), reward })) };
}
