// Tokens and cost, by day and by member.

import { get, resource } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { empty, handle, loaded } from "../lib/parts.js";
import { compact, exactMoney, money, number, t, utcDay } from "../lib/words.js";
import { plainPage } from "../menu.js";
import { roomTitle } from "../state.js";
import { choices } from "./account.js";

const DAY = 86400;

const sum = (rows, measure) => rows.reduce((total, row) => total + (row.usage[measure] ?? row[measure]), 0);

const exact = (measure, value) => (measure === "cost" ? exactMoney(value) : number(value));

function grouped(rows, keyOf) {
	const groups = new Map();
	for (const row of rows) groups.set(keyOf(row), [...(groups.get(keyOf(row)) ?? []), row]);
	return groups;
}

function chart(rows, days, measure) {
	const format = measure === "cost" ? money : compact;
	const byDay = grouped(rows, (row) => row.day);
	const bars = Array.from({ length: days }, (_, index) => {
		const at = Date.now() / 1000 - (days - 1 - index) * DAY;
		return { date: utcDay(at), value: sum(byDay.get(new Date(at * 1000).toISOString().slice(0, 10)) ?? [], measure) };
	});
	const highest = Math.max(...bars.map((bar) => bar.value)) || 1;
	const step = 10 ** Math.floor(Math.log10(highest));
	const top = Math.ceil(highest / step) * step;
	const bar = ({ date, value }) => {
		const label = `${date}: ${exact(measure, value)}`;
		return h("li", { title: label, "--share": value / top }, h("span.unseen", label));
	};
	return h(
		"div.chart",
		h(
			"div.scale",
			{ "aria-hidden": true },
			[top, top / 2, 0].map((value) => h("span", format(value))),
		),
		h("ol.bars", bars.map(bar)),
		h(
			"div.dates",
			{ "aria-hidden": true },
			[0, days >> 1, days - 1].map((index) => h("span", bars[index].date)),
		),
	);
}

function place(name) {
	if (name.startsWith("chat.")) return t("Direct chat");
	return name.startsWith("tasks.") ? t("Tasks") : roomTitle(name);
}

function table(rows, measure) {
	const groups = [...grouped(rows, (row) => `${row.room} ${row.member}`).values()];
	const line = (group) =>
		h(
			"tr",
			h("td", h("strong", handle(group[0].member)), " ", h("small", h("bdi", place(group[0].room)))),
			[number(sum(group, "turns")), number(sum(group, "tokens")), exactMoney(sum(group, "cost"))].map((each) =>
				h("td", each),
			),
		);
	return h(
		"table.figures",
		h(
			"thead",
			h(
				"tr",
				[t("Member"), t("Turns"), t("Tokens"), t("Cost")].map((name) => h("th", name)),
			),
		),
		h("tbody", groups.sort((a, b) => sum(b, measure) - sum(a, measure)).map(line)),
	);
}

function budgetGauge(room, measure, rowsOfToday) {
	const budget = room[`budget_${measure}`];
	if (budget === null || room.archived) return [];
	const spent = sum(
		rowsOfToday.filter((row) => row.room === room.name),
		measure,
	);
	const figures = { spent: exact(measure, spent), budget: exact(measure, budget) };
	return h(
		"div.gauge",
		h("strong", h("bdi", roomTitle(room.name))),
		h("span", measure === "cost" ? t("{spent} of {budget}", figures) : t("{spent} of {budget} tokens", figures)),
		h("span.meter", { "--share": spent < budget ? spent / budget : 1, class: spent >= budget && "warn" }),
	);
}

function budgets([rooms, rowsOfToday]) {
	const gauges = rooms.flatMap((room) => ["tokens", "cost"].flatMap((each) => budgetGauge(room, each, rowsOfToday)));
	return gauges.length > 0 && h("div.sheet", h("div.heading", h("h2", t("Today's budgets, in UTC"))), gauges);
}

export function usagePage() {
	const view = { days: 30, measure: "tokens" };
	const usage = resource(() => get(`usage?days=${view.days}`));
	const today = resource(() => Promise.all([get("rooms"), get("usage?days=1")]));
	const total = (label, value) => h("div.sheet.total", h("small", label), h("strong", value));
	const figures = (rows) => {
		if (!rows.length) return empty("chart", t("Nothing spent"), t("Tokens and cost appear here after the first turn."));
		const measures = [
			["tokens", t("Tokens")],
			["cost", t("Cost")],
		];
		return [
			h(
				"div.totals",
				total(t("Turns"), number(sum(rows, "turns"))),
				total(t("Tokens"), number(sum(rows, "tokens"))),
				total(t("Cost"), exactMoney(sum(rows, "cost"))),
			),
			h(
				"div.sheet",
				h(
					"div.heading",
					h("h2", t("By day, in UTC")),
					choices(t("Measure"), view.measure, measures, (measure) => Object.assign(view, { measure })),
				),
				chart(rows, view.days, view.measure),
			),
			h("div.sheet", table(rows, view.measure)),
		];
	};
	const periods = [7, 30, 90].map((count) => [count, t("{count} days", { count })]);
	const actions = () =>
		choices(t("Period"), view.days, periods, (days) => Object.assign(view, { days }) && usage.refresh());
	const body = () => [today.value && budgets(today.value), loaded(usage, figures)];
	const refresh = () => Promise.all([usage.refresh(), today.refresh()]);
	return plainPage(t("Usage"), null, body, { actions, refresh });
}
