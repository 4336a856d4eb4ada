// What every page knows: the overview (`me`, `rooms`, `projects`, `needs`), the open page, and the link's health.

import { at, get } from "./lib/api.js";
import { redraw } from "./lib/dom.js";

const PACE = 250; // ms between two fetches of the overview

export const app = { me: null, signedOut: false, offline: false, error: null, page: null };

let listener;
let running = null;
let next = null;

export function onOverview(changed) {
	listener = changed;
}

/** Done when an overview that was asked for after this call has come. Bursts share one. */
export function refresh() {
	if (running) {
		next ??= running.then(() => {
			next = null;
			return refresh();
		});
		return next;
	}
	const fetched = fetchOverview();
	running = fetched
		.then(() => new Promise((resolve) => setTimeout(resolve, PACE)))
		.finally(() => {
			running = null;
		});
	return fetched;
}

async function fetchOverview() {
	try {
		Object.assign(app, await get("panel/overview"), { signedOut: false, error: null });
		// What is being read is about to be marked as read, and would only flash in the menu until then.
		app.needs = app.needs.filter((need) => !(need.message && app.page?.isReading?.(need.room)));
	} catch (error) {
		Object.assign(app, error.status === 401 ? { me: null, signedOut: true } : { error });
	}
	redraw();
	listener();
}

export const roomLink = (name, seq) => at`#/rooms/${name}` + (seq ? `/${seq}` : "");

export const projectNamed = (name) => app.projects.find((project) => project.name === name);

export function roomTitle(name) {
	const room = app.rooms.find((each) => each.name === name);
	return room?.title || name.split(".").at(-1);
}
