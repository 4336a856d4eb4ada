// The Rooms menu, and the bar at the top of each page.

import { h } from "./lib/dom.js";
import { icon } from "./lib/icons.js";
import { openDialog } from "./lib/overlays.js";
import { asWritten, avatar, count, dot, tool } from "./lib/parts.js";
import { direction, personName, t } from "./lib/words.js";
import { newRoom } from "./room/settings.js";
import { app, roomLink } from "./state.js";

function entry(href, lead, label, ...marks) {
	const here = `${location.hash.replace("#/task/", "#/tasks/")}/`.startsWith(`${href}/`);
	return h(
		"a.entry",
		{ key: href, href, "aria-current": here && "page" },
		lead,
		h("span.grow", h("bdi", label)),
		marks,
	);
}

function roomEntry(name, lead, title) {
	const room = app.rooms.find((each) => each.name === name);
	const working = room?.working && [dot("busy"), h("span.unseen", t("Working"))];
	return entry(roomLink(name), icon(lead), title, working, count(room?.unread, t("unread")));
}

const heading = (title, action) => h("div.heading", h("h2", title), action);

export const role = (person) => (person.owner ? t("Owner") : person.commands ? t("May command") : t("Reads only"));

export function menu(close) {
	const { me, needs, inbox } = app;
	const rooms = (archived) =>
		app.rooms
			.filter((room) => room.kind === "room" && room.archived === archived)
			.map((room) => roomEntry(room.name, "hash", room.title || room.name));
	const chats = me.commands ? app.projects.filter((project) => project.runner) : [];
	return h(
		"nav.menu",
		{ "aria-label": t("Menu"), onclick: ({ target }) => target.closest("a") && close?.() },
		h("div.brand", icon("door"), t("Otagh")),
		h(
			"div.entries",
			entry("#/needs", icon("bell"), t("Needs you"), h("span.urgent", count(needs.length, t("waiting")))),
			me.commands && [
				entry("#/inbox", icon("inbox"), t("Inbox"), count(inbox, t("waiting"))),
				entry("#/tasks", icon("tasks"), t("Tasks")),
			],
			heading(t("Rooms"), me.owner && tool("plus", t("New room"), newRoom)),
			rooms(false),
			rooms(true).length > 0 && h("details", h("summary", t("Archived")), rooms(true)),
			chats.length > 0 && heading(t("Direct chats")),
			chats.map(({ name }) => roomEntry(`chat.${name}`, "terminal", name)),
			heading(t("Workspace")),
			entry("#/projects", icon("folder"), t("Projects")),
			me.owner && [entry("#/runners", icon("server"), t("Runners")), entry("#/staff", icon("people"), t("Staff"))],
			me.commands && [
				entry("#/schedules", icon("clock"), t("Schedules")),
				entry("#/webhooks", icon("bolt"), t("Webhooks")),
			],
			entry("#/usage", icon("chart"), t("Usage")),
			entry("#/notices", icon("phone"), t("Notices")),
		),
		h(
			"div.me",
			entry(
				"#/account",
				avatar(personName(me.name), true),
				personName(me.name),
				icon("settings"),
				h("span.unseen", t("Account")),
			),
		),
	);
}

export function bar(title, subtitle, ...actions) {
	const waiting = app.needs.length || app.rooms.some((room) => room.unread);
	const open = () => openDialog(t("Otagh"), menu, "drawer start");
	return [
		h(
			"header.bar",
			tool("menu", t("Menu"), open, { class: `narrow ${waiting ? "marked" : ""}` }),
			h(
				"div.grow",
				h("h1", { tabindex: -1, dir: "auto" }, asWritten(title)),
				subtitle && h("p", { title: subtitle, dir: direction(subtitle) }, asWritten(subtitle)),
			),
			actions,
		),
		h(
			"div",
			{ role: "status" },
			app.offline && h("p.banner", t("Reconnecting… What you write is kept, and sent when the coordinator is back.")),
		),
	];
}

/** A page that is not a conversation. `title` and `about` are text; `body` and `actions` are views. */
export function plainPage(title, about, body, { actions, refresh } = {}) {
	const view = () => [
		bar(title, null, actions?.()),
		h("div.scroll", { tabindex: 0 }, h("div.page", about && h("p.about", about), body())),
	];
	return { title: () => title, view, refresh };
}
