// Staff who have been put in a room, but cannot see it.

import { h } from "../lib/dom.js";
import { openDialog } from "../lib/overlays.js";
import { button } from "../lib/parts.js";
import { apart, list, t } from "../lib/words.js";
import { app, refresh, roomTitle } from "../state.js";

export const lockoutNote = ({ person, room, lacking }) =>
	h(
		"p.warn",
		t("{person} cannot see {room} without being granted {projects}.", {
			person,
			room: roomTitle(room),
			projects: list(lacking.map(apart)),
		}),
	);

/** Make a change, and then name those whom it has locked out of a room. */
export async function tellingOfLockouts(change) {
	const before = new Set(app.lockouts.map((lockout) => JSON.stringify(lockout)));
	await change();
	await refresh();
	const added = app.lockouts.filter((lockout) => !before.has(JSON.stringify(lockout)));
	if (!added.length) return;
	openDialog(t("Not everyone can see the room"), (close) =>
		h(
			"div.fields",
			added.map(lockoutNote),
			h("p.detail", t("The change is saved. You grant projects on the Staff page, under Rights.")),
			button(t("Understood"), close, "primary"),
		),
	);
}
