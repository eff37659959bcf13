// What a site without items is told.

import { element, heading, paragraph } from "./elements.js";

export const noItems = () => [
  heading("There are no items yet"),
  paragraph("The service has no catalogue, and nobody has sent it an item. It picks among items as soon as you send some, like this:"),
  element("pre", {}, 'PUT /v1/items/mug-1\n{"title": "Blue china mug", "price": 6.5}'),
];
