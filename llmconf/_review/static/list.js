// The list of documents works without this. It shows times in the reader's zone, and applies a filter at once.
"use strict";

const timeFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
for (const time of document.querySelectorAll("time")) time.textContent = timeFormat.format(new Date(time.dateTime));

for (const select of document.querySelectorAll("#filters select")) {
  select.addEventListener("change", () => select.form.requestSubmit());
}

// On a phone, the focus would bring up a keyboard that covers the list.
if (matchMedia("(pointer: fine)").matches) document.querySelector("#filters input").select();
