// Undo, Redo, Merge and Discard. Each asks first, waits for its workspace, and says how it went.

import { at, post } from "../lib/api.js";
import { h, redraw } from "../lib/dom.js";
import { newId } from "../lib/kept.js";
import { openDialog } from "../lib/overlays.js";
import { button, form, submit } from "../lib/parts.js";
import { toast } from "../lib/toast.js";
import { list, t } from "../lib/words.js";
import { roomLink } from "../state.js";

const PAUSE_MS = 50;

/** Closing the dialog gives up the wait. `remedy(code)` may offer a button for a refusal. */
function askThenAct({ title, consequence, verb, look, path, body, done, remedy }) {
	let waiting = false;
	let refusedWith = null;
	const view = (close) => {
		const act = async (_values, _data, node) => {
			try {
				let answer = await post(path, body);
				while (answer.waiting) {
					if (!node.isConnected) return;
					waiting = true;
					redraw();
					await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
					answer = await post(path, body);
				}
				close();
				done(answer);
			} catch (refusal) {
				refusedWith = refusal.code;
				throw refusal;
			} finally {
				waiting = false;
			}
		};
		const status = waiting && t("Waiting for a turn or a takeover in the workspace to end…");
		const fields = h("div.fields", h("p", consequence), h("p.warn", { role: "status" }, status));
		const buttons = [button(t("Cancel"), close), remedy?.(refusedWith), submit(verb, look && { class: look })];
		return form(act, fields, buttons);
	};
	openDialog(title, view);
}

export function undoButton(turn, { redo, chain }, refresh) {
	const verb = redo ? t("Redo") : t("Undo");
	const done = ({ count, spared }) => {
		const written = t("Files changed: {count}", { count });
		if (!spared.length) toast(written);
		else {
			const left = t("Left alone, since no checkpoint holds them: {files}", { files: list(spared) });
			openDialog(verb, () => h("div.fields", h("p", written), h("p", left)));
		}
		refresh();
	};
	const ask = () =>
		askThenAct({
			title: redo ? t("Redo these changes?") : t("Undo these changes?"),
			consequence: t("Only files change: commits and later edits stay. On a clash, nothing is written."),
			verb,
			path: at`turns/${turn.id}/undo`,
			body: { redo, chain },
			done,
		});
	return button(verb, ask, "", { key: verb });
}

export function worktreeButtons(worktree, hasMember, refresh) {
	const { room, name, branch, base } = worktree;
	const path = at`rooms/${room}/worktrees/${name}`;
	const key = newId();
	const handOver = async () => {
		await post(`${path}/hand-over`, { key });
		location.hash = roomLink(room);
	};
	const finished = (words) => () => {
		toast(words);
		refresh();
	};
	const merge = () =>
		askThenAct({
			title: t("Merge {branch} into {base}?", { branch, base }),
			consequence: t(
				"Work that is not yet committed is committed first. Your own uncommitted edits stay. On a clash, nothing is written.",
			),
			verb: t("Merge"),
			path: `${path}/merge`,
			done: finished(t("Merged.")),
			remedy: (code) =>
				code === "clash-with-base" && hasMember && button(t("Hand the clash to @{member}", { member: name }), handOver),
		});
	const discard = () =>
		askThenAct({
			title: t("Discard the work in {branch}?", { branch }),
			consequence: t("Its commits and changes that are not merged are thrown away. This cannot be undone."),
			verb: t("Discard"),
			look: "danger",
			path: `${path}/discard`,
			done: finished(t("Discarded.")),
		});
	const hasWork = worktree.ahead + worktree.changes.files > 0;
	return [(hasWork || !hasMember) && button(t("Discard"), discard), hasWork && button(t("Merge"), merge, "primary")];
}
