// What the pages of schedules and of webhooks share.

import { h } from "../lib/dom.js";
import { area, badge, field, select, text } from "../lib/parts.js";
import { apart, moment, parted, refused, said, t } from "../lib/words.js";
import { app, roomLink, roomTitle } from "../state.js";

export const openRooms = () => app.rooms.filter((room) => room.kind !== "tasks" && !room.archived);

export function roomField(choices) {
	const rooms = choices.map(({ name }) => [name, roomTitle(name)]);
	return field(t("Room"), select("room", rooms[0][0], rooms));
}

export const instructionField = (value) =>
	field(
		t("Message"),
		area("text", value, { required: true, autofocus: true }),
		t("Mention the members that it should call."),
	);

export const isMine = (trigger) => trigger.person === app.me.name;

export const mayManage = (trigger) => isMine(trigger) || app.me.owner;

/** A schedule's runs or a webhook's deliveries, newest first. `outcomes` gives each a label and a tone. */
export function history(title, room, entries, outcomes) {
	const entryView = ({ at, outcome, seq, line, ...refusal }) =>
		h(
			"li",
			badge(...outcomes[outcome]),
			" ",
			seq ? h("a", { href: roomLink(room, seq) }, moment(at)) : moment(at),
			text("p.written.detail", line ? said(line) : refusal.error && refused(refusal)),
		);
	const latest = entries.at(-1);
	const summary = latest && h("summary", title, " ", badge(...outcomes[latest.outcome]));
	return latest && h("details", summary, h("ul.history", entries.toReversed().map(entryView)));
}

export function triggerCard(trigger, mark, body, buttons) {
	const where = parted(apart(roomTitle(trigger.room)), t("for {person}", trigger));
	return h(
		"div.card.trigger",
		{ key: trigger.id },
		h("header", h("a", { href: roomLink(trigger.room) }, where), mark),
		text("p.written", trigger.text),
		body,
		mayManage(trigger) && h("footer", buttons),
	);
}
