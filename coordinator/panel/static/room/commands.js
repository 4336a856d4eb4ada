// Completing `@member /name` in the composer.

import { at, call } from "../lib/api.js";
import { fold } from "../lib/words.js";

const BEGUN = /^\s*(?:[@＠](\S+)\s+)?\/([\p{L}\p{N}_:.-]*)$/u;

export class CommandCompletion {
	#member = null;
	#commands = [];

	constructor(talk, onLoaded) {
		Object.assign(this, { talk, onLoaded });
	}

	/** What has been typed of a command's name, if the text before the caret ends in one. */
	typedIn(text) {
		return text.match(BEGUN)?.[2];
	}

	/** The commands that fit. The list is fetched each time that a command is begun, since skills come and go. */
	matching(text) {
		const [, mentioned, typed] = text.match(BEGUN) ?? [];
		const member = typed === undefined ? null : this.#addressed(mentioned);
		if (member !== this.#member) {
			this.#member = member;
			this.#commands = [];
			if (member) this.#load(member);
		}
		return this.#commands.filter(({ name }) => fold(name).startsWith(fold(typed)));
	}

	#addressed(mentioned) {
		const { members = [], moderator, kind } = this.talk.outline;
		if (kind === "chat") return this.talk.name.slice("chat.".length);
		if (!mentioned) return moderator ?? null;
		return members.find((each) => fold(each.handle) === fold(mentioned))?.handle ?? null;
	}

	async #load(member) {
		// Without the list a command can still be typed in full, so a failure needs no message.
		const commands = await call("GET", this.talk.path + at`/members/${member}/commands`).catch(() => []);
		if (member !== this.#member) return;
		this.#commands = commands;
		this.onLoaded();
	}
}
