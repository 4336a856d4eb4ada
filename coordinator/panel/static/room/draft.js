// What a person is writing in one room: its text, its files, and the messages that it answers or replaces.
//
// Each tab has its own draft, and stores it under its own name, so that nothing done in one tab erases what was
// written in another. A tab that has none starts from a copy of the room's latest.

import { redraw } from "../lib/dom.js";
import { keep, keptUnder, newId, recall } from "../lib/kept.js";
import { app } from "../state.js";
import { Attachments } from "./attachments.js";

const MAX_KEPT = 800_000; // characters; a longer draft would crowd the outbox out of the browser's storage

const drafts = new Map(); // by shelf; a draft outlives its room's page, so that its uploads go on

const shelfOf = (room) => `mine.${app.me.name}.draft.${room}`;

export function draftOf(room) {
	const shelf = shelfOf(room);
	if (!drafts.get(shelf)?.writtenHere || drafts.get(shelf).empty) drafts.set(shelf, new Draft(room, shelf));
	return drafts.get(shelf);
}

/** After a sign-out, in any tab, this one must not store its drafts again. */
export function forgetDrafts() {
	for (const draft of drafts.values()) draft.files.clear();
	drafts.clear();
}

/** For a room that is deleted, so that a later one of the same name does not find them. */
export function discardDraftsOf(room) {
	const shelf = shelfOf(room);
	drafts.get(shelf)?.files.clear();
	drafts.delete(shelf);
	for (const name of namesOn(shelf)) keep(name, null);
}

/** A draft that answers a message holds the beginning of its text. */
export function forgetQuoteOf(room, seq) {
	const draft = drafts.get(shelfOf(room));
	if (draft?.reply?.seq !== seq) return;
	draft.reply = { ...draft.reply, text: "" };
	draft.save();
}

const namesOn = (shelf) => keptUnder(shelf).filter((name) => name.split("/")[0] === shelf);

function latestOn(shelf) {
	const stored = namesOn(shelf).map((name) => ({ saved: 0, ...recall(name), name }));
	// The session's storage belongs to one tab, and survives its reload.
	const mine = stored.find(({ name }) => name === sessionStorage.getItem(shelf));
	return mine ? { ...mine, mine: true } : stored.sort((a, b) => a.saved - b.saved).at(-1);
}

class Draft {
	#shelf;
	#name;
	#original; // the stored draft that this one started from

	constructor(room, shelf) {
		this.#shelf = shelf;
		this.#name = `${shelf}/${newId()}`;
		this.#original = latestOn(shelf);
		const { text = "", reply = null, files = [], replaces, mine = false } = this.#original ?? {};
		Object.assign(this, {
			text,
			reply,
			replaces,
			writtenHere: mine,
			files: new Attachments(room, files, () => this.save()),
		});
	}

	get message() {
		return { text: this.text, reply: this.reply, files: this.files.ready, replaces: this.replaces };
	}

	/** Whether there is nothing to send. */
	get blank() {
		return !this.text.trim() && !this.files.items.length;
	}

	get empty() {
		return this.blank && !this.reply;
	}

	save() {
		this.writtenHere = true;
		if (this.empty) this.replaces = undefined;
		redraw();
		if (this.text.length > MAX_KEPT || drafts.get(this.#shelf) !== this) return;
		keep(this.#name, this.empty ? null : { ...this.message, saved: Date.now() });
		sessionStorage.setItem(this.#shelf, this.#name);
		// This draft replaces its original. If that one's tab is still open, it stores its own again on leaving.
		const original = this.#original;
		if (original && (recall(original.name)?.saved ?? 0) === original.saved) keep(original.name, null);
		this.#original = null;
	}
}

function saveAll() {
	for (const draft of drafts.values()) if (draft.writtenHere && !draft.empty) draft.save();
}

export function guardDrafts() {
	addEventListener("pagehide", saveAll);
	addEventListener("visibilitychange", () => document.hidden && saveAll());
	addEventListener("beforeunload", (event) => {
		if ([...drafts.values()].some((draft) => draft.files.unfinished)) event.preventDefault();
	});
}
