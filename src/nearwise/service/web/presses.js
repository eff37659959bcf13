// Lists move once a button is pressed, so a double click or a held key would press something else.

const DOUBLE_TAP_MS = 400; // not every phone counts taps
let lastTap = -Infinity, wasOnButton = false;

// This is what would move the focus, or select a word.
document.addEventListener("mousedown", (event) => {
  if (wasOnButton && event.detail > 1) event.preventDefault();
});

document.addEventListener("click", (event) => {
  const isTap = event.pointerType === "touch", isOnButton = Boolean(event.target.closest("button"));
  const isRepeat = event.detail > 1 || (isTap && event.timeStamp - lastTap < DOUBLE_TAP_MS);
  if (isTap) lastTap = event.timeStamp;
  if (isRepeat && (wasOnButton || isOnButton)) {
    event.stopPropagation();
    event.preventDefault();
  } else wasOnButton = isOnButton;
}, { capture: true });

document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault();
});
