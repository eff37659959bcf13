// Asking for the token. It opens everyone's data, so it is kept only for as long as the tab.

import { byId } from "./elements.js";
import { tabMemory } from "./memory.js";

const POSSIBLE = /^[!-~]+$/; // anything else cannot even be sent in a header

export const token = () => tabMemory.get("token");
export const isAskingForToken = () => !byId("sign-in").hidden;

export function askForToken(complaint) {
  tabMemory.set("token", undefined);
  byId("wrong-token").textContent = complaint;
  byId("main").hidden = byId("sign-out").hidden = true;
  byId("sign-in").hidden = false;
  byId("token").focus();
  byId("token").select();
}

export function whenSignedIn(proceed) {
  byId("sign-in").onsubmit = (event) => {
    event.preventDefault();
    const typed = byId("token").value.trim();
    if (!POSSIBLE.test(typed)) {
      askForToken("Wrong token. A token has no spaces, accents or curly quotes.");
      return;
    }
    tabMemory.set("token", typed);
    byId("token").value = "";
    byId("main").hidden = byId("sign-out").hidden = false;
    byId("sign-in").hidden = true;
    proceed();
  };
}

byId("sign-out").hidden = !token();
byId("sign-out").onclick = () => {
  tabMemory.set("token", undefined);
  location.reload();
};
