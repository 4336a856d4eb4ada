import { at, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { asWritten, avatar, badge, button, copy, handle, prose, text, tool, withQuotedText } from "../lib/parts.js";
import { clock, direction, moment, personName, said, size, t } from "../lib/words.js";
import { changesOf } from "../review/summary.js";
import { app, roomLink } from "../state.js";
import { activityView, outlineView } from "./activity.js";
import { cardView } from "./cards.js";
import { openChain, turnFacts } from "./chain.js";
import { deleteTool, freshStartOffers, isDeleted } from "./deleting.js";
import { keyOf } from "./order.js";
import { discard, takeBack } from "./outbox.js";
import { goForTurn, outcome, remedy } from "./turns.js";

const LOOKS = {
	deleted: "trash",
	held: "pause",
	crowded: "pause",
	"turn-failed": "alert",
	"turn-weakened": "alert",
	"budget-spent": "pause",
	"turn-cut-off": "alert",
	"stop-room": "stop",
	"stop-member": "stop",
};

export const fileLink = (room, file) => at`/api/rooms/${room}/files/${file.id}`;
export const isImage = (file) => /^\.(png|jpe?g|gif|webp)$/.test(file.suffix);
export const author = (message) =>
	message.kind === "terminal" ? handle(message.author) : h("bdi", personName(message.author));

const time = (talk, { seq, at }) =>
	h("a.time", { href: roomLink(talk.name, seq), title: moment(at), tabindex: -1 }, clock(at));

function attachment(room, file) {
	const href = fileLink(room, file);
	if (isImage(file))
		return h("a.picture", { href, target: "_blank" }, h("img", { src: href, alt: file.name, loading: "lazy" }));
	return h("a.file", { href, download: "" }, icon("file"), h("bdi", file.name), h("small", size(file.size)));
}

function systemLine({ talk }, message, { turn, holds, may }) {
	const look = LOOKS[message.line?.key] ?? "info";
	const carryOn = () => post(`${talk.path}/continue`, { line: message.seq });
	return [
		h("span.gutter", icon(look)),
		h(
			"div.line",
			{ class: holds ? "warn" : look === "alert" && "bad" },
			h("span", message.line ? withQuotedText(said(message.line)) : message.text),
			may && [
				holds && button(t("Continue"), carryOn, "primary"),
				turn && message.line?.key !== "turn-weakened" && remedy(turn),
				turn && message.line?.key === "made-consultative" && goForTurn(turn, t("Run when free")),
			],
			freshStartOffers(talk, message),
			time(talk, message),
			message.line?.key === "turn-failed" && turn && !turn.reply && changesOf(turn),
		),
		message.line?.key === "turn-failed" && turn && !turn.reply && activityView(talk, turn),
		onlyDeleteTool(talk, message),
	];
}

function onlyDeleteTool(talk, message) {
	const control = deleteTool(talk, message);
	return control && h("div.hover", control);
}

/** What an outside service sent is long and for machines, so it is folded away and never drawn as Markdown. */
const payload = ({ talk }, message) => [
	h("span.gutter"),
	h(
		"div.body",
		h("details", h("summary", said(message.line)), h("code.command.payload", message.text.replace(/.*\n/, ""))),
		message.files.map((file) => attachment(talk.name, file)),
	),
	onlyDeleteTool(talk, message),
];

function speech(log, message, { turn, joined, may }) {
	const { talk, composer } = log;
	const { quote, files } = message;
	const person = message.kind === "human";
	return [
		joined
			? h("span.gutter", time(talk, message))
			: avatar(person ? personName(message.author) : message.author, person),
		h(
			"div.body",
			h(
				"header",
				{ class: joined && "unseen" },
				h("strong", author(message)),
				message.moderator && badge(t("Moderator")),
				message.via && badge(message.via === "schedule" ? t("Schedule") : t("Webhook")),
				turn && turnFacts(talk, turn),
				time(talk, message),
			),
			quote &&
				h(
					"button.quote",
					{ onclick: () => log.jump(message.reply_to) },
					icon("reply"),
					h("strong", author(quote)),
					text("span", quote.line ? said(quote.line) : quote.text),
				),
			turn?.activity.entries ? activityView(talk, turn) : outlineView(message.activity),
			prose(message.html),
			files.length > 0 &&
				h(
					"div.files",
					files.map((file) => attachment(talk.name, file)),
				),
			turn && changesOf(turn),
			turn?.state === "interrupted" && outcome(turn, may),
		),
		h(
			"div.hover",
			may && tool("reply", t("Reply"), () => composer.replyTo(message)),
			tool("copy", t("Copy text"), ({ target }) =>
				copy(message.text, target.closest("article").querySelector(".prose")),
			),
			(turn || message.recipients.length > 0) &&
				tool("chain", t("Show the chain"), () => openChain(talk, message.chain, turn)),
			deleteTool(talk, message),
		),
	];
}

/** `silent` are the turns that this message called, and that ended with no reply. */
export function messageView(log, message, about, silent) {
	const { card, may, found, joined } = about;
	const kind = isDeleted(message) ? "system" : message.kind;
	const look = [card ? "carded" : kind, joined && "joined", found && "found"].filter(Boolean).join(" ");
	let content;
	if (card)
		content = [
			h("span.gutter"),
			cardView(card, may, time(log.talk, message), message.html),
			onlyDeleteTool(log.talk, message),
		];
	else if (message.line?.key === "webhook-payload") content = payload(log, message);
	else content = (kind === "system" ? systemLine : speech)(log, message, about);
	return h(
		"article.message",
		{ key: keyOf(message, about.turn), "data-seq": message.seq, class: look, tabindex: -1 },
		content,
		silent.map((turn) => [outcome(turn, may), changesOf(turn)]),
	);
}

function unsentState({ refusal, tooLate, withdrawing, stuck }) {
	if (tooLate) return badge(t("Already sent"), "bad");
	if (withdrawing) return badge(t("Withdrawing…"), "warn");
	if (refusal) return badge(t("Not sent"), "bad");
	return badge(stuck ? t("Waiting to be sent") : t("Sending…"));
}

function unsentNote(composer, item) {
	const { refusal, tooLate, withdrawing, stuck, delay } = item;
	if (tooLate)
		return h(
			"p.note.bad",
			{ role: "alert" },
			h("bdi", tooLate),
			button(t("Dismiss"), () => discard(item)),
		);
	if (withdrawing) return h("p.note.warn", t("It may have reached the coordinator. You will be told here if it did."));
	if (!refusal && !stuck) return null;
	// Both are asynchronous only so that a failure is shown as every handler's is.
	const remove = async () => takeBack(item);
	const edit = async () => {
		takeBack(item);
		composer.restore(item);
	};
	return h(
		"p.note",
		{ role: (refusal || delay) && "alert", class: refusal ? "bad" : "warn" },
		(refusal || delay) && h("bdi", refusal ?? delay),
		button(t("Edit"), edit),
		button(t("Discard"), remove),
	);
}

export function unsentView(composer, item) {
	return h(
		"article.message.unsent",
		{ key: item.key, tabindex: -1 },
		avatar(personName(app.me.name), true),
		h(
			"div.body",
			h("header", h("strong", h("bdi", personName(app.me.name))), unsentState(item)),
			h(
				"p.written",
				{ dir: direction(item.text) },
				item.text.split(/(?<!\S)(@\S+)/).map((part, index) => (index % 2 ? h("bdi", part) : asWritten(part))),
			),
			item.files.map((file) => h("p.note", icon("file"), h("bdi", file.name))),
			unsentNote(composer, item),
		),
	);
}
