// Tells a person who is looking elsewhere that they are needed.

import { keep, recall } from "./lib/kept.js";
import { said, t } from "./lib/words.js";
import { app, roomLink, roomTitle } from "./state.js";

let known = null;

export const notifying = () => window.Notification?.permission === "granted" && !recall("muted");

export async function setNotifying(on) {
	keep("muted", !on);
	if (on && (await window.Notification?.requestPermission()) !== "granted") {
		throw new Error(t("This browser does not allow notifications from this site."));
	}
}

export function needTitle({ kind, card, turn, message }) {
	if (kind === "paused") return t("A schedule has paused after three failures");
	if (kind === "mention") return t("@{author} mentioned you", message);
	if (kind === "at-rest") return t("@{author} has finished", message);
	const member = (card ?? turn).member;
	if (card?.offered) return t("@{member} needs a Go to answer", card);
	if (card?.kind === "run") return t("@{member} asks to run {tool}", card);
	if (card?.kind === "question") return t("@{member} has a question", card);
	if (card?.kind === "plan") return t("@{member} presents a plan", card);
	if (card?.kind === "permission") return t("@{member} needs permission to use {tool}", card);
	if (card) return t("@{member} proposes a task", card);
	if (kind === "long") return t("@{member} has been working for a long time", { member });
	if (kind === "blocked") return t("Background work keeps @{member} from answering", { member });
	if (kind === "held") return t("The call to @{member} is held", { member });
	return kind === "failed" ? t("@{member} failed", { member }) : t("@{member} is cut off", { member });
}

const gist = (card) => card.action || card.title || card.description || card.questions[0]?.text || "";

export function notify() {
	const fresh = known ? app.needs.filter((need) => !known.has(need.id)) : [];
	known = new Set(app.needs.map((need) => need.id));
	if (!notifying() || document.hasFocus()) return;
	for (const need of fresh) {
		const { card, turn, message } = need;
		const detail = message?.text ?? (card ? gist(card) : turn ? said(turn.story.at(-1).line) : "");
		const body = `${roomTitle(need.room)}: ${detail.slice(0, 200)}`;
		// The tag makes one notification of those that several tabs raise.
		try {
			new Notification(needTitle(need), { body, tag: need.id }).onclick = () => {
				focus();
				location.hash = roomLink(need.room);
			};
		} catch {
			// Android has them only for service workers.
		}
	}
}
