// Signed addresses at which an outside service has a fixed instruction posted.

import { at, call, get, post, resource } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { confirm, formDialog, showOnce } from "../lib/overlays.js";
import { badge, button, empty, loaded } from "../lib/parts.js";
import { t } from "../lib/words.js";
import { plainPage } from "../menu.js";
import { history, instructionField, isMine, openRooms, roomField, triggerCard } from "./triggers.js";

const outcomes = () => ({
	posted: [t("Posted"), "good"],
	repeated: [t("Repeated, so not posted again")],
	ping: [t("Test from GitHub")],
	refused: [t("Refused"), "bad"],
});

// A direct chat has no consultative turns, so it takes no webhook.
const groupRooms = () => openRooms().filter((room) => room.kind === "room");

const showingSecret = (done) => async (made) => {
	await done();
	showOnce(t("The webhook's secret"), t("Copy it now: it is not shown again."), made.secret);
};

function addWebhook(done) {
	const add = ({ room, text }) => post(at`rooms/${room}/webhooks`, { text }).then(showingSecret(done));
	formDialog(t("New webhook"), t("Add"), () => [roomField(groupRooms()), instructionField("")], add);
}

function webhookCard(webhook, done) {
	const path = at`webhooks/${webhook.id}`;
	const setAuthority = (authorised) => call("PUT", `${path}/authority`, { authorised }).then(done);
	const authorise = () =>
		confirm(
			t("Let this webhook's turns use every tool?"),
			t("They run in your name, with the project's secrets, and read a payload that outsiders may have written."),
			t("Authorise"),
			() => setAuthority(true),
		);
	const replace = () =>
		confirm(t("Replace the secret?"), t("Whatever uses it stops working at once."), t("Replace the secret"), () =>
			post(`${path}/secret`).then(showingSecret(done)),
		);
	const remove = () =>
		confirm(t("Remove this webhook?"), t("Whatever uses it stops working at once."), t("Remove"), () =>
			call("DELETE", path).then(done),
		);
	return triggerCard(
		webhook,
		webhook.authorised ? badge(t("Authorised"), "warn") : badge(t("Consultative")),
		[h("code.command", webhook.url), history(t("Recent deliveries"), webhook.room, webhook.deliveries, outcomes())],
		[
			webhook.authorised
				? button(t("Make consultative"), () => setAuthority(false))
				: isMine(webhook) && button(t("Authorise"), authorise),
			button(t("Replace the secret"), replace),
			button(t("Remove"), remove, "quiet"),
		],
	);
}

export function webhooksPage() {
	const held = resource(() => get("webhooks"));
	const body = (all) =>
		all.length
			? all.map((webhook) => webhookCard(webhook, held.refresh))
			: empty("bolt", t("No webhooks yet"), t("A webhook lets another service start work, as when a build fails."));
	const add = () => addWebhook(held.refresh);
	return plainPage(t("Webhooks"), null, () => loaded(held, body), {
		actions: () => groupRooms().length > 0 && button([icon("plus"), t("New webhook")], add, "primary"),
		refresh: held.refresh,
	});
}
