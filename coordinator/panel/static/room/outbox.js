// Messages on their way. Each is stored in the browser before it is sent, with a key that makes
// sending it again harmless, so a reload, a second tab or a dead coordinator neither loses nor doubles it.
//
// A stored message may also be marked: `tried` once it may have reached the coordinator, `withdrawing` while it is
// being taken back, and `refusal` or `tooLate` when it only waits for the person to read why.

import { at, call, post } from "../lib/api.js";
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
let interruption; // of the request that is under way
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

/** A frozen coordinator may yet read a request that got no answer, so a message that was tried is withdrawn. */
export function takeBack({ id }) {
	const item = recall(id);
	if (!item) throw new Error(t("This message has just been sent."));
	if (!item.tried || item.refusal) return discard(item);
	keep(id, { ...item, withdrawing: true });
	seen.delete(item.key);
	if (sending?.key === item.key) interruption.abort();
	flush();
}

export function discard(item) {
	keep(item.id, null);
	delays.delete(item.key);
}

export function discardUnsentOf(room) {
	for (const item of stored()) if (item.room === room) keep(item.id, null);
}

export function arrived(room, text) {
	if (sending?.room === room && !recall(sending.id)?.withdrawing && sending.text === text) seen.add(sending.key);
}

/** Whether those behind it in its room may follow. */
async function send(item) {
	const { id, room, text, key, reply, files, now } = item;
	const takenBack = () => recall(id)?.withdrawing;
	interruption = new AbortController();
	try {
		keep(id, { ...item, tried: true });
		const draft = { text, key, now, reply_to: reply?.seq, files: files.map((file) => file.id) };
		const { seq, unknown } = await call("POST", at`rooms/${room}/messages`, draft, interruption.signal);
		if (takenBack()) return true;
		discard(item);
		received.push({ ...item, seq });
		if (unknown.length) toast(unknownHandles(unknown));
	} catch (error) {
		if (takenBack()) return true;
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

/** Whether those behind it in its room may follow. */
async function withdraw(item) {
	let tooLate;
	try {
		const { seq, went_to: started } = await post(at`rooms/${item.room}/withdraw`, { key: item.key });
		if (started.length) {
			tooLate = t("Too late: {members} had already got this message. Use Stop to end the work.", {
				members: named(started),
			});
			holdReplacement(item);
		} else if (seq) tooLate = t("This message had already reached the room, but no terminal will act on it.");
	} catch (error) {
		if (error.passing) return false;
		tooLate = t("It could not be withdrawn: {why}", { why: error.message });
		holdReplacement(item);
	}
	if (tooLate && recall(item.id)) keep(item.id, { ...item, tooLate });
	else discard(item);
	return true;
}

/** The edited message would have the same work done a second time, so the person decides again. */
function holdReplacement(original) {
	const refusal = t("The message that this one was to replace could not be withdrawn.");
	for (const item of stored()) if (item.replaces === original.key) keep(item.id, { ...item, refusal });
}

export async function flush() {
	if (sending) return;
	clearTimeout(retry);
	const stuck = new Set(); // rooms: one that must wait holds up no other
	const next = () => stored().find((item) => !item.refusal && !item.tooLate && !stuck.has(item.room));
	try {
		for (sending = next(); sending; sending = next()) {
			if (!(await (sending.withdrawing ? withdraw : send)(sending))) stuck.add(sending.room);
			redraw();
		}
	} finally {
		sending = null;
	}
	if (stuck.size) retry = setTimeout(flush, RETRY_MS);
}

export const named = (handles) => list(handles.map((each) => apart(`@${each}`)));

export const unknownHandles = (handles) => `${t("No such member:")} ${named(handles.slice(0, 5))}`;
