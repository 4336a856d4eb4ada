// Where the panel opens: the last room, or what to do first.

import { recall } from "../lib/kept.js";
import { button, empty } from "../lib/parts.js";
import { t } from "../lib/words.js";
import { plainPage } from "../menu.js";
import { joinable } from "../room/members.js";
import { newRoom } from "../room/settings.js";
import { app, roomLink } from "../state.js";
import { addProject } from "./adding.js";

export const firstProject = () =>
	empty(
		"folder",
		t("Add your first project"),
		t("A project is a folder in which a coding agent works."),
		button(t("Add a project"), () => addProject(), "primary"),
	);

function advice() {
	if (!app.me.owner)
		return empty(
			"door",
			t("You are in no room yet"),
			t("A room appears here once the owner adds you to it, and grants you its projects."),
		);
	if (!joinable().length) return firstProject();
	return empty(
		"door",
		t("Create your first room"),
		t("A room brings you and the terminals of your projects together."),
		button(t("New room"), newRoom, "primary"),
	);
}

export function homePage() {
	const refresh = () => {
		const last = app.rooms.find((room) => room.name === recall(`mine.${app.me.name}.room`));
		const room = last ?? app.rooms.find((each) => each.kind === "room" && !each.archived);
		if (room) location.replace(roomLink(room.name));
		return room;
	};
	const leaving = refresh();
	return plainPage(t("Welcome"), null, () => !leaving && advice(), { refresh });
}

export const missingPage = () =>
	plainPage(t("Otagh"), null, () => empty("door", t("There is no such page"), t("Choose one from the menu.")));
