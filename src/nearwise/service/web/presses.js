// Lists move once a button is pressed, so a double click or a held key would press a second one.

const DOUBLE_TAP_MS = 400; // not every phone counts taps
let lastTap = -Infinity;

document.addEventListener("click", (event) => {
  const isTap = event.pointerType === "touch";
  const isRepeat = event.detail > 1 || (isTap && event.timeStamp - lastTap < DOUBLE_TAP_MS);
  if (isTap) lastTap = event.timeStamp;
  if (isRepeat && event.target.closest("button")) event.stopPropagation();
}, { capture: true });

document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault();
});
