// Tells the coordinator what this person is looking at, so that their phone stays quiet about it.

import { redraw } from "./lib/dom.js";
import { app } from "./state.js";

const PACE = 5000; // ms between two reports of the same place
const AWAY_AFTER = 60_000; // ms without a touch; the coordinator counts the same

let reported = null;
let reportedAt = 0;
let touchedAt = Date.now();

function placeOnScreen() {
	const [page, room] = location.hash.slice(2).split("/");
	if (document.hidden || !app.me) return null;
	if (page === "needs") return "*";
	return page === "rooms" ? app.rooms.find(({ name }) => encodeURIComponent(name) === room)?.name : null;
}

// With keepalive the report still leaves when the tab is closing. If it is lost, a notice is merely sent.
const send = (body) =>
	fetch("/api/panel/looking", { method: "PUT", body: JSON.stringify(body), keepalive: true }).catch(() => {});

function report(place) {
	if (place === reported && Date.now() - reportedAt < PACE) return;
	if (place) send({ place });
	else if (reported) send({ place: reported, left: true });
	[reported, reportedAt] = [place, Date.now()];
}

/** A page that was left open must not mark as read what nobody has seen, or no notice would be sent. */
export const isAway = () => document.hidden || Date.now() - touchedAt > AWAY_AFTER;

export function reportLooking() {
	if (isAway()) redraw(); // they are back, and what is on the screen now counts as read
	touchedAt = Date.now();
	report(placeOnScreen());
}

export function watchLooking() {
	for (const name of ["pointerdown", "pointermove", "keydown", "wheel", "focus", "hashchange", "visibilitychange"]) {
		addEventListener(name, reportLooking, { passive: true });
	}
	for (const name of ["blur", "pagehide"]) addEventListener(name, () => report(null));
}
