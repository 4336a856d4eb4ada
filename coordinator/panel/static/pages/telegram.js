// The Telegram part of the Notices page: the owner sets the bot up, and each person links to it.

import { call, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { confirm, formDialog, openDialog } from "../lib/overlays.js";
import { badge, button, field, input, row } from "../lib/parts.js";
import { language, refused, t } from "../lib/words.js";
import { app } from "../state.js";

let linkId = null; // of this person's link, as last drawn

function setUp(bridge, done) {
	const fields = () => [
		field(
			t("The bot's token"),
			input("token", "", { required: true, autofocus: true, dir: "ltr" }),
			t("Make a bot with BotFather, and paste the token that it gives you."),
		),
		field(
			t("The API's address"),
			input("api_url", bridge.api_url, { required: true, dir: "ltr" }),
			t("For Bale: {address}", { address: "https://tapi.bale.ai" }),
		),
	];
	formDialog(t("Set up the bot"), t("Save"), fields, (given) => call("PUT", "telegram", given).then(done));
}

async function link() {
	const { code, username, link } = await post("telegram/code", { language });
	const before = linkId;
	const instructions = () => [
		h(
			"p",
			t("Within 10 minutes, send this code to @{username} in a private chat. Show it to nobody else.", { username }),
		),
		h("code.command", code),
		link && h("a.button.primary", { href: link, target: "_blank", rel: "noreferrer" }, t("Open the chat")),
	];
	openDialog(t("Link my account"), () =>
		h(
			"div.fields",
			linkId && linkId !== before ? h("p", { role: "status" }, t("Your account is linked.")) : instructions(),
		),
	);
}

export function telegramSection(bridge, channels, done) {
	const { owner } = app.me;
	linkId = channels.find((channel) => channel.telegram)?.id;
	const remove = () =>
		confirm(t("Remove the bot?"), t("Everybody's link to it ends."), t("Remove"), () =>
			call("DELETE", "telegram").then(done),
		);
	const botRow = () =>
		row(
			"bot",
			null,
			[h("bdi", `@${bridge.username}`), bridge.error && badge(t("Failing"), "bad")],
			bridge.error
				? h("bdi", refused(bridge))
				: linkId
					? t("Your account is linked.")
					: t("Your account is not linked."),
			button(t("Link my account"), link, linkId ? "" : "primary"),
			owner && [button(t("Change"), () => setUp(bridge, done)), button(t("Remove"), remove, "quiet")],
		);
	return [
		h(
			"div.heading",
			h("h2", t("Telegram or Bale")),
			owner && !bridge.username && button(t("Set up the bot"), () => setUp(bridge, done)),
		),
		bridge.username
			? h("ul.rows", botRow())
			: h("p.detail", t("Once the owner has set a bot up, you can reply and press Go from its chat.")),
	];
}
