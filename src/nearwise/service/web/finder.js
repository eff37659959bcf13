// A search for items as one types, with more on request.

import { offer } from "./elements.js";
import { loading } from "./problems.js";
import { ask, turns } from "./requests.js";

const PAUSE_MS = 200;
const MOST_AT_ONCE = 100;

// `show` gets { text, items, total }. `filter` gives more of the query, or null for no search.
export function finder({ form, list, more, size, filter, show }) {
  const field = form.querySelector("input"), nextTurn = turns();
  let wanted = size, timer;

  const refresh = () => loading("the search results", async () => {
    const isLatest = nextTurn(), text = field.value.trim(), rest = filter(text), items = [];
    let total = rest ? Infinity : 0;
    while (items.length < Math.min(wanted, total)) {
      const count = Math.min(wanted - items.length, MOST_AT_ONCE);
      const found = await ask(`items?${new URLSearchParams({ search: text, count, offset: items.length, ...rest })}`);
      items.push(...found.items);
      total = found.total;
    }
    if (!isLatest()) return;
    show({ text, items, total });
    offer(more, items.length < total, list);
  });

  function restart() {
    clearTimeout(timer);
    wanted = size;
    refresh();
  }

  form.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(restart, PAUSE_MS);
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    restart();
  };
  more.onclick = () => {
    wanted += 2 * size;
    refresh();
  };
  return refresh;
}
