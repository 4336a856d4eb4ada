// The tab's one event stream. A browser has six connections to a host, so only the three tabs
// that were used last keep theirs open. The others catch up every few seconds.

import { at } from "./lib/api.js";
import { redraw } from "./lib/dom.js";
import { keep, newId, recall } from "./lib/kept.js";
import { flush } from "./room/outbox.js";
import { app, refresh } from "./state.js";

const STREAMS = 3;
const POLL_MS = 3000;
const RETRY_MS = 1000;
const SILENCE_MS = 45_000; // three keep-alives

const tab = newId();
let source = null;
let timer;
let room = null;
let polling = false;

const otherTabs = () => (recall("tabs") ?? []).filter((each) => each !== tab);
const mustPoll = () => !recall("tabs")?.includes(tab);

/** Follow a conversation and the menu, or with null the menu alone. */
export function follow(conversation, delay = 0) {
	room = conversation;
	source?.close();
	source = null;
	after(delay);
}

function after(ms, then = connect) {
	clearTimeout(timer);
	timer = setTimeout(then, ms);
}

function connect() {
	source?.close();
	clearTimeout(timer);
	if (!app.me) return;
	polling = mustPoll();
	const path = room ? at`rooms/${room.name}/events?since=${room.cursor}&` : "events?";
	source = new EventSource(`/api/panel/${path}once=${polling}`);
	after(SILENCE_MS);
	const handlers = {
		ready() {
			app.offline = false;
			room?.connected();
			refresh().then(flush); // in that order, since somebody else may have signed in
		},
		changed: refresh,
		update: (update, cursor) => room.update(update, cursor),
		draft: (draft) => room.draft(draft),
		activity: (worked) => room.worked(worked),
		status: (status) => room.status(status),
		reset() {
			source.close();
			room.open();
		},
		gone() {
			room?.forget();
			recover();
		},
		pause() {
			source.close();
			after(POLL_MS);
		},
	};
	for (const [name, handler] of Object.entries(handlers)) {
		source.addEventListener(name, (event) => {
			after(SILENCE_MS);
			handler(JSON.parse(event.data), event.lastEventId);
			redraw();
		});
	}
	source.onerror = recover;
}

/** A stream does not say why it failed. The overview does: no coordinator, no sign-in, or no room. */
async function recover() {
	const failed = source; // none, if losing the room has just closed it
	failed?.close();
	await refresh();
	app.offline = Boolean(app.error);
	if (source === failed) after(RETRY_MS);
	redraw();
}

function reconsider() {
	if (source && polling !== mustPoll()) connect();
}

function claim() {
	if (!document.hidden) keep("tabs", [tab, ...otherTabs()].slice(0, STREAMS));
	reconsider();
}

export function shareStreams() {
	for (const name of ["focus", "pageshow", "visibilitychange"]) addEventListener(name, claim);
	addEventListener("pagehide", () => keep("tabs", otherTabs()));
	addEventListener("storage", () => {
		if (otherTabs().length < STREAMS && mustPoll()) keep("tabs", [...otherTabs(), tab]);
		reconsider();
		redraw();
	});
	addEventListener("online", connect);
	keep("tabs", [tab, ...otherTabs()].slice(0, STREAMS));
}
