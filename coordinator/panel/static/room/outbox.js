// Messages on their way. Each is stored in the browser before it is sent, with a key that makes
// sending it again harmless, so a reload, a second tab or a dead coordinator neither loses nor doubles it.

import { at, post } from "../lib/api.js";
import { redraw } from "../lib/dom.js";
import { keep, keptUnder, newId, recall } from "../lib/kept.js";
import { toast } from "../lib/toast.js";
import { apart, list, t } from "../lib/words.js";
import { app } from "../state.js";

const RETRY_MS = 3000;

const shelf = () => `mine.${app.me?.name}.outbox.`;
const stored = () => keptUnder(shelf()).map(recall).filter(Boolean);
const seen = new Set(); // keys of those that the stream brought before their receipt
const delays = new Map(); // by key, why the last try did not get through
let received = []; // those whose receipt came first
let sending = null;
let retry;

/** What to show after the room's `last` message. */
export function unsent(room, last) {
	received = received.filter((item) => item.room === room && item.seq > last);
	const waiting = stored().filter((item) => item.room === room && !seen.has(item.key));
	const stuck = app.offline || waiting.some((item) => delays.has(item.key));
	return [...received, ...waiting.map((item) => ({ ...item, stuck, delay: delays.get(item.key) }))];
}

export function enqueue(room, message) {
	const key = newId();
	const place = Math.max(Date.now(), (stored().at(-1)?.place ?? 0) + 1);
	const id = `${shelf()}${place}.${key}`;
	keep(id, { ...message, id, key, place, room });
	flush();
}

export function discard(item) {
	keep(item.id, null);
	delays.delete(item.key);
}

export function arrived(room, text) {
	if (sending?.room === room && sending.text === text) seen.add(sending.key);
}

/** Whether those behind it in its room may follow. */
async function send(item) {
	const { id, room, text, key, reply, files } = item;
	try {
		const draft = { text, key, reply_to: reply?.seq, files: files.map((file) => file.id) };
		const { seq, unknown } = await post(at`rooms/${room}/messages`, draft);
		discard(item);
		received.push({ ...item, seq });
		if (unknown.length) toast(unknownHandles(unknown));
	} catch (error) {
		if (error.passing) {
			delays.set(key, error.message);
			return false;
		}
		delays.delete(key);
		if (recall(id)) keep(id, { ...item, refusal: error.message }); // unless it was discarded meanwhile
	}
	seen.delete(key);
	return true;
}

export async function flush() {
	if (sending) return;
	clearTimeout(retry);
	const stuck = new Set(); // rooms: one that must wait holds up no other
	const next = () => stored().find((item) => !item.refusal && !stuck.has(item.room));
	try {
		for (sending = next(); sending; sending = next()) {
			if (!(await send(sending))) stuck.add(sending.room);
			redraw();
		}
	} finally {
		sending = null;
	}
	if (stuck.size) retry = setTimeout(flush, RETRY_MS);
}

export const named = (handles) => list(handles.map((each) => apart(`@${each}`)));

export const unknownHandles = (handles) => `${t("No such member:")} ${named(handles.slice(0, 5))}`;
