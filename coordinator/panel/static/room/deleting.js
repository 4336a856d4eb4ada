// Deleting a message or a file, and the fresh start that a deletion offers.

import { at, call, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clearOverlays, confirm, formDialog } from "../lib/overlays.js";
import { button, row, text, tool } from "../lib/parts.js";
import { toast } from "../lib/toast.js";
import { apart, list, t } from "../lib/words.js";
import { app } from "../state.js";

const EXCERPT = 200; // characters

export const isDeleted = (message) => message.line?.key === "deleted";

/** Ask the coordinator to delete something, and say what is left to do. */
export async function deleteForGood(path, method = "DELETE") {
	const { scrubbed, offline_runners: offline } = await call(method, path);
	if (!scrubbed) toast(t("Deleted. The coordinator is still taking it out of its database file."));
	else if (!offline.length) toast(t("Deleted."));
	else
		toast(
			t("Deleted. Offline runners erase their copies on their return: {runners}", {
				runners: list(offline.map(apart)),
			}),
		);
}

export function deleteTool(talk, message) {
	const isMine = message.kind === "human" && message.author === app.me.name;
	const mayDelete = !isDeleted(message) && (app.me.owner || isMine);
	return mayDelete && tool("trash", t("Delete"), () => deleteMessage(talk, message));
}

function deleteMessage(talk, message) {
	const deleteFile = (file) => {
		clearOverlays();
		confirm(t("Delete {file}?", { file: file.name }), t("This cannot be undone."), t("Delete"), () =>
			deleteForGood(talk.path + at`/files/${file.id}`),
		);
	};
	const fileRow = (file) =>
		row(
			file.id,
			null,
			h("bdi", file.name),
			null,
			button(t("Delete only this file"), () => deleteFile(file)),
		);
	const fields = () => [
		!message.line && h("div.prose", text("blockquote.written", message.text.slice(0, EXCERPT))),
		h("p", t("It is erased for everyone, with its files, and a mark stays in its place. This cannot be undone.")),
		message.card && h("p", t("Its card, and any task that came from it, are deleted too.")),
		h("small", t("Other messages that repeat its words stay: search for them.")),
		message.files.length > 0 && h("ul.rows", message.files.map(fileRow)),
	];
	const erase = () => deleteForGood(`${talk.path}/messages/${message.seq}`);
	formDialog(t("Delete this message?"), t("Delete"), fields, erase, "grave");
}

export function freshStart(talk, member) {
	confirm(
		t("Give @{member} a fresh start?", { member }),
		t("Its memory is erased and its session is made anew. The room's history stays, and it can read it."),
		t("Fresh start"),
		() => post(talk.path + at`/members/${member}/reset`),
	);
}

/** Of the members that this line says had read something deleted, those that have had no fresh start since. */
export function stillRemembering(talk, { seq, line }) {
	if (line?.key !== "deleted-but-read" || !talk.mayManage) return [];
	const later = talk.messages.filter((each) => each.seq > seq && ["fresh-start", "left"].includes(each.line?.key));
	return talk.room.members
		.map((member) => member.handle)
		.filter((handle) => line.args.members.split(", ").includes(`@${handle}`))
		.filter((handle) => !later.some((each) => each.line.args.member === handle));
}

export const freshStartOffers = (talk, message) =>
	stillRemembering(talk, message).map((member) =>
		button(t("Fresh start for @{member}", { member }), () => freshStart(talk, member)),
	);
