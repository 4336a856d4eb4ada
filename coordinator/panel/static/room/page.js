// A room, or a project's direct chat.

import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { keep } from "../lib/kept.js";
import { clearOverlays, openDialog } from "../lib/overlays.js";
import { button, empty, tool } from "../lib/parts.js";
import { list, t } from "../lib/words.js";
import { bar } from "../menu.js";
import { worktreeList } from "../review/summary.js";
import { app, roomTitle } from "../state.js";
import { latestChain } from "./chain.js";
import { Composer } from "./composer.js";
import { Conversation } from "./conversation.js";
import { topicOf } from "./demo.js";
import { Log } from "./log.js";
import { memberList } from "./members.js";
import { searchIn } from "./search.js";
import { aboutRoom, roomSettings, setArchived } from "./settings.js";

export function roomPage(name = "", seq = null) {
	const talk = new Conversation(name);
	const composer = new Composer(talk, () => log.toEnd());
	const log = new Log(talk, composer);
	const open = () => (Number(seq) ? log.jump(Number(seq)) : log.start());
	const search = searchIn(talk, (hit) => log.jump(hit));
	const side = () => [memberList(talk), worktreeList(talk.room.worktrees), latestChain(talk)];
	const listed = () => app.rooms.some((room) => room.name === name);
	const watching = new AbortController();

	function shortcut(event) {
		if (!(event.ctrlKey || event.metaKey) || event.code !== "KeyK" || !talk.room) return;
		event.preventDefault();
		if (!document.querySelector("dialog")) search();
	}

	function tools() {
		const { room } = talk;
		const working = talk.openTurns().length || [...talk.statuses.values()].some((each) => each.background.length);
		const stop = () => post(`${talk.path}/stop`);
		return [
			tool("search", t("Search"), search, { "aria-keyshortcuts": "Control+K" }),
			tool("people", t("Members"), () => openDialog(room.title, side, "drawer end"), { class: "medium" }),
			app.me.owner && room.kind === "room"
				? tool("settings", t("Room settings"), () => roomSettings(talk))
				: tool("info", t("About this room"), () => aboutRoom(talk)),
			talk.mayCommand && button([icon("stop"), t("Stop")], stop, working ? "stop danger" : "stop"),
		];
	}

	function foot() {
		if (talk.mayCommand) return composer.view();
		if (!talk.room) return null;
		if (!talk.room.archived) return h("p.closed", icon("eye"), t("You can read this room, but not write in it."));
		return h(
			"p.closed",
			t("This room is archived."),
			app.me.owner && button(t("Reopen"), () => setArchived(talk, false)),
		);
	}

	function view() {
		if (talk.gone) {
			return [
				bar(t("Room")),
				empty("door", t("This room is not open to you"), t("It does not exist, or you no longer have access to it.")),
			];
		}
		const { room } = talk;
		const topic = room?.kind === "chat" ? t("Direct chat, with all of the project's tools") : topicOf(room);
		const stopping =
			room?.stopping.length > 0 && t("Stopping: waiting for {runners} to confirm.", { runners: list(room.stopping) });
		return [
			bar(room?.title || roomTitle(name), topic, room && tools()),
			h(
				"div.room",
				h(
					"div.talk",
					composer.dropZone(),
					h("div", { role: "status" }, stopping && h("p.banner", stopping)),
					log.view(open),
					foot(),
				),
				h("aside.side", { "aria-label": t("Members") }, room && side()),
			),
		];
	}

	keep(`mine.${app.me.name}.room`, name);
	addEventListener("keydown", shortcut, watching);
	document.addEventListener("visibilitychange", () => log.markRead(), watching);
	open();
	return {
		isReading: (room) => room === name && !document.hidden && talk.following && talk.current,
		view,
		title: () => (talk.gone ? t("Room") : roomTitle(name)),
		refresh() {
			if (app.error) return;
			if (talk.gone ? listed() : talk.error) open();
			else if (talk.room && !listed()) talk.open();
			if (talk.gone) clearOverlays();
			composer.refresh();
		},
		leave() {
			watching.abort();
			talk.leave();
		},
	};
}
