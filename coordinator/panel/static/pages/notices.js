// A person's channels for notices, and the services that the owner allows staff.

import { at, call, get, post, resource } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { edits } from "../lib/edits.js";
import { icon } from "../lib/icons.js";
import { confirm, formDialog } from "../lib/overlays.js";
import { area, badge, button, empty, field, group, input, loaded, row, select, text, tick } from "../lib/parts.js";
import { toast } from "../lib/toast.js";
import { language, list, moment, parted, t } from "../lib/words.js";
import { plainPage } from "../menu.js";
import { app } from "../state.js";
import { homeScreenSection } from "./install.js";
import { telegramSection } from "./telegram.js";

const kindNames = () => ({
	card: t("Cards to decide"),
	held: t("Held chains"),
	"cut-off": t("Turns that are cut off"),
	long: t("Turns that run long"),
	failed: t("Failed turns"),
	paused: t("Schedules that have paused"),
	blocked: t("Turns that background work blocks"),
	mention: t("Mentions of me"),
	"at-rest": t("Work of mine that has ended"),
});

const choiceFields = (channel) => [
	group(
		t("Tell me of"),
		Object.entries(kindNames()).map(([kind, name]) =>
			tick(name, { name: "kinds", value: kind, checked: channel.kinds.includes(kind) }),
		),
	),
	tick(
		t("Include message text"),
		{ name: "with_text", checked: channel.with_text },
		t("The service can then read what is said in your rooms."),
	),
	field(
		t("Language"),
		select("language", channel.language, [
			["en", "English"],
			["fa", "فارسی"],
		]),
	),
];

const chosen = (data) => ({
	kinds: data.getAll("kinds"),
	with_text: data.has("with_text"),
	language: data.get("language"),
});

function addChannel(done) {
	const fields = () => [
		field(
			t("Address"),
			input("url", "", { required: true, autofocus: true, dir: "ltr", placeholder: "ntfys://ntfy.sh/my-topic" }),
			t("An Apprise address: ntfy, Slack, Discord, Matrix, e-mail and many more. It is not shown again."),
		),
		choiceFields({ kinds: Object.keys(kindNames()), with_text: false, language }),
	];
	const add = ({ url }, data) => post("channels", { url, ...chosen(data) }).then(done);
	formDialog(t("New channel"), t("Add"), fields, add);
}

function channelRow(channel, done) {
	const path = at`channels/${channel.id}`;
	const test = async () => {
		await post(`${path}/test`).finally(done);
		toast(t("The test notice was sent."));
	};
	const save = (_, data) => call("PATCH", path, edits(channel, chosen(data))).then(done);
	const change = () => formDialog(channel.label, t("Save"), () => choiceFields(channel), save);
	const remove = () =>
		confirm(t("Remove this channel?"), t("No more notices go to it."), t("Remove"), () =>
			call("DELETE", path).then(done),
		);
	const facts = parted(
		channel.with_text ? t("With message text") : t("Without message text"),
		channel.last_sent && t("Last notice: {time}", { time: moment(channel.last_sent) }),
	);
	const error = channel.last_error && [
		h("p", t("Last error: {time}", { time: moment(channel.last_failed) })),
		text("p", channel.last_error),
	];
	return row(
		channel.id,
		null,
		[h("bdi", channel.label), channel.failing && badge(t("Failing"), "bad")],
		[h("p", facts), error],
		button(t("Send a test"), test),
		button(t("Change"), change),
		button(t("Remove"), remove, "quiet"),
	);
}

function servicesSection({ allowed }, done) {
	const fields = () =>
		field(
			t("Services, one on each line"),
			area("allowed", allowed.join("\n"), { dir: "ltr", autofocus: true, placeholder: "slack\nntfy://ntfy.sh" }),
			t(
				"With a service's name alone, staff can have the coordinator call any host through it. Add a host to allow only that one.",
			),
		);
	const save = (given) => call("PUT", "services", { allowed: given.allowed.match(/[^\s,،]+/g) ?? [] }).then(done);
	const change = () => formDialog(t("Services that staff may use"), t("Save"), fields, save);
	return [
		h("div.heading", h("h2", t("Services that staff may use")), app.me.owner && button(t("Change"), change)),
		h("p.detail", allowed.length ? h("bdi", list(allowed)) : t("The owner has allowed none yet.")),
	];
}

export function noticesPage() {
	const held = resource(() => Promise.all([get("channels"), get("services"), get("telegram")]));
	const body = ([channels, services, bridge]) => [
		channels.length
			? h(
					"ul.rows",
					channels.map((channel) => channelRow(channel, held.refresh)),
				)
			: empty("bell", t("No channels yet"), t("Add one, and your phone tells you when something needs you.")),
		telegramSection(bridge, channels, held.refresh),
		homeScreenSection(),
		servicesSection(services, held.refresh),
	];
	return plainPage(t("Notices"), null, () => loaded(held, body), {
		actions: () => button([icon("plus"), t("New channel")], () => addChannel(held.refresh), "primary"),
		refresh: held.refresh,
	});
}
