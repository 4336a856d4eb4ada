// Messages that are posted at the times of a cron line.

import { at, call, get, post, resource } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { edits } from "../lib/edits.js";
import { icon } from "../lib/icons.js";
import { confirm, formDialog } from "../lib/overlays.js";
import { badge, button, empty, field, input, loaded } from "../lib/parts.js";
import { momentIn, t } from "../lib/words.js";
import { plainPage } from "../menu.js";
import { history, instructionField, isMine, openRooms, roomField, triggerCard } from "./triggers.js";

const outcomes = () => ({
	starting: [t("Running"), "warn"],
	running: [t("Running"), "warn"],
	done: [t("Done"), "good"],
	failed: [t("Failed"), "bad"],
	stopped: [t("Stopped")],
	skipped: [t("Skipped: the last run had not ended")],
});

const nextTimes = ({ zone, next }) => [
	h("p.detail", t("Next, by the clocks of {zone}:", { zone })),
	h(
		"ul.history",
		next.map((time) => h("li", momentIn(zone, Date.parse(time) / 1000))),
	),
];

/** The next three times follow the cron line and the zone as they are typed. */
function timingFields(opened) {
	const typed = { cron: opened.cron, zone: opened.zone };
	const times = resource(() => post("schedules/preview", typed));
	const oninput = ({ target }) => {
		typed[target.name] = target.value;
		times.refresh();
	};
	const zones = Intl.supportedValuesOf("timeZone").map((zone) => h("option", { value: zone }));
	return () => [
		field(
			t("Cron line"),
			input("cron", opened.cron, { required: true, dir: "ltr", oninput }),
			t("Minute, hour, day of the month, month, day of the week."),
		),
		field(t("Time zone"), input("zone", opened.zone, { required: true, dir: "ltr", list: "zones", oninput })),
		h("datalist", { id: "zones" }, zones),
		h(
			"div",
			{ role: "status" },
			times.error ? h("p.detail", times.error.message) : times.value && nextTimes(times.value),
		),
	];
}

function addSchedule(done) {
	const timing = timingFields({ cron: "0 2 * * *", zone: Intl.DateTimeFormat().resolvedOptions().timeZone });
	const add = ({ room, ...schedule }) => post(at`rooms/${room}/schedules`, schedule).then(done);
	formDialog(t("New schedule"), t("Add"), () => [roomField(openRooms()), instructionField(""), timing()], add);
}

function scheduleCard(schedule, done) {
	const { paused, cron, zone, room, runs } = schedule;
	const path = at`schedules/${schedule.id}`;
	const change = (changes) => call("PATCH", path, changes).then(done);
	const edit = () => {
		const timing = timingFields(schedule);
		const fields = () => [instructionField(schedule.text), timing()];
		formDialog(t("Change the schedule"), t("Save"), fields, (values) => change(edits(schedule, values)));
	};
	const remove = () =>
		confirm(t("Remove this schedule?"), t("A run that has begun goes on."), t("Remove"), () =>
			call("DELETE", path).then(done),
		);
	return triggerCard(
		schedule,
		paused && (schedule.gave_up ? badge(t("Paused after three failures"), "bad") : badge(t("Paused"))),
		[
			h("p", h("code", { dir: "ltr" }, `${cron} (${zone})`)),
			!paused && nextTimes(schedule),
			history(t("Last results"), room, runs, outcomes()),
		],
		[
			button(t("Run now"), () => post(`${path}/run`).then(done)),
			button(paused ? t("Resume") : t("Pause"), () => change({ paused: !paused })),
			isMine(schedule) && button(t("Change"), edit),
			button(t("Remove"), remove, "quiet"),
		],
	);
}

export function schedulesPage() {
	const held = resource(() => get("schedules"));
	const body = (all) =>
		all.length
			? all.map((schedule) => scheduleCard(schedule, held.refresh))
			: empty("clock", t("No schedules yet"), t("A schedule posts your message at set times, such as every night."));
	const add = () => addSchedule(held.refresh);
	return plainPage(t("Schedules"), null, () => loaded(held, body), {
		actions: () => openRooms().length > 0 && button([icon("plus"), t("New schedule")], add, "primary"),
		refresh: held.refresh,
	});
}
