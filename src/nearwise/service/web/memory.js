// What survives a reload. A browser may forbid storage, and then it lasts only until one.

function memoryIn(storage) {
  const fallback = new Map();
  return {
    get(name) {
      try {
        return JSON.parse(window[storage].getItem(`nearwise ${name}`)) ?? fallback.get(name);
      } catch {
        return fallback.get(name);
      }
    },
    set(name, value) {
      try {
        if (value === undefined) window[storage].removeItem(`nearwise ${name}`);
        else window[storage].setItem(`nearwise ${name}`, JSON.stringify(value));
      } catch {
        fallback.set(name, value);
      }
    },
  };
}

export const browserMemory = memoryIn("localStorage");
export const tabMemory = memoryIn("sessionStorage");
