// Numbers, times and names as people say them.

export const nameOf = ({ item, title }) => title?.trim() || String(item);
export const whole = (number) => Math.round(number).toLocaleString("en");
export const count = (number, one, many = `${one}s`) => `${whole(number)} ${number === 1 ? one : many}`;
export const short = (number) => number.toLocaleString("en", { maximumSignificantDigits: 3 });
export const percent = (share) =>
  `${(100 * share).toLocaleString("en", Math.abs(share) < 0.1 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 })}%`;
export const money = (amount) => amount.toLocaleString("en",
  Math.abs(amount) >= 1000 ? { maximumFractionDigits: 0 } : amount && Math.abs(amount) < 0.1 ? { maximumSignificantDigits: 2 }
    : { minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const signed = (share) => `${share < 0 ? "−" : "+"}${percent(Math.abs(share))}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const listed = (names) => new Intl.ListFormat("en-GB").format(names.map(String));

// An estimate is never certain, so rounding must not say that it is.
export const chance = (share) => (share > 0.99 ? "over 99%" : share < 0.01 ? "under 1%" : `about ${percent(share)}`);

const UNITS = [["day", 86_400], ["hour", 3_600], ["minute", 60]];

export function duration(seconds) {
  const [unit, size] = UNITS.find(([, size]) => seconds >= 2 * size || seconds === size) ?? ["second", 1];
  return count(Math.max(Math.round(seconds / size), 1), unit);
}

export const secondsSince = (time) => (Date.now() - Date.parse(time)) / 1000;
export const ago = (time) => (secondsSince(time) < 120 ? "just now" : `${duration(secondsSince(time))} ago`);
export const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
