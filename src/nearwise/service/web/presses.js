// Lists move once a button is pressed, so a double click or a held key would press something else.

const DOUBLE_TAP_MS = 400; // not every phone counts taps
const SAME_SPOT = 16; // pixels
let last = { timeStamp: -Infinity }, wasOnButton = false;

// This is what would move the focus, or select a word.
document.addEventListener("mousedown", (event) => {
  if (wasOnButton && event.detail > 1) event.preventDefault();
});

document.addEventListener("click", (event) => {
  const isOnButton = Boolean(event.target.closest("button"));
  const isQuickTap = event.pointerType === "touch" && event.timeStamp - last.timeStamp < DOUBLE_TAP_MS;
  const isSameSpot = Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY) < SAME_SPOT;
  const isRepeat = event.pointerType === "touch" ? isQuickTap && isSameSpot : event.detail > 1;
  last = event;
  if (isRepeat && (wasOnButton || isOnButton)) {
    event.stopPropagation();
    event.preventDefault();
  } else wasOnButton = isOnButton;
}, { capture: true });

document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault();
});

// Long enough for the next press of someone who is going down a list.
const HOLD_MS = 700;
let heldUntil = 0;

export function holdStill() {
  heldUntil = performance.now() + HOLD_MS;
}

export async function released() {
  while (performance.now() < heldUntil) await new Promise((resolve) => setTimeout(resolve, heldUntil - performance.now()));
}
