// The person's language. English is written in place, and is the key of every other catalogue.

import { recall } from "./kept.js";

const RTL = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;

export const language = recall("language") ?? (navigator.language.startsWith("fa") ? "fa" : "en");
const locale = navigator.language.startsWith(language) ? navigator.language : language;
let catalogue = { words: {}, refusals: {} };

export async function loadLanguage() {
	Object.assign(document.documentElement, { lang: language, dir: language === "fa" ? "rtl" : "ltr" });
	catalogue = await (await fetch(new URL(`../${language}.json`, import.meta.url))).json();
}

/** A name inside a sentence must not disturb its direction. */
export const apart = (text) => (language === "fa" || RTL.test(text) ? `\u2068${text}\u2069` : text);

/** Facts in a row. In Persian a middle dot would read as a zero. */
export const parted = (...facts) => facts.filter(Boolean).join(language === "fa" ? "، " : " · ");

/** "owner" is the name that the owner has until one is chosen, so it is a word of the interface. */
export const personName = (name) => (name === "owner" ? t("owner") : name);

function fill(template, args) {
	return template.replace(/(@?)\{(\w+)\}/g, (_, at, name) => {
		const value = args[name] ?? "";
		if (name === "why") return value;
		if (name === "person" || name === "by") return apart(at + personName(value));
		return typeof value === "number" ? number(value) : apart(at + value);
	});
}

export const t = (english, args) => {
	const text = Object.hasOwn(catalogue.words, english) ? catalogue.words[english] : english;
	return args ? fill(text, args) : text;
};

/** The sentence for a refusal of the coordinator's, found by its code. */
export function refused({ error, code, facts }) {
	const template = catalogue.refusals[code] ?? catalogue.lines[code];
	return template ? fill(template, facts) : error;
}

/** Something that the coordinator says, by its key. */
export function said({ key, args }) {
	const { lines } = catalogue;
	const until = args.until_at && moment(args.until_at);
	return fill(lines[key] ?? key, { ...args, until, why: args.why && fill(lines[args.why] ?? args.why, args) });
}

/** The same judgement as the coordinator makes of a paragraph: handles, code and URLs have no say. */
export function direction(text) {
	const prose = text.slice(0, 2000).replace(/`[^`]*`|@\S*|https?:\S+/g, " ");
	const words = prose.split(/\s+/).filter((word) => /\p{L}/u.test(word));
	if (!words.length) return null;
	return words.filter((word) => RTL.test(word)).length >= 0.4 * words.length ? "rtl" : "ltr";
}

// A formatter is slow to make, so each is made at its first use.
function formatter(Kind, options) {
	let made;
	return (value) => {
		made ??= new Kind(locale, options);
		return made.format(Kind === Intl.DateTimeFormat ? value * 1000 : value);
	};
}
const numbers = (options) => formatter(Intl.NumberFormat, options);
const dates = (options) => formatter(Intl.DateTimeFormat, options);
const dollars = { style: "currency", currency: "USD", currencyDisplay: "narrowSymbol" };
const cents = numbers(dollars);
const fractions = numbers({ ...dollars, maximumSignificantDigits: 2 });
const unit = { style: "unit", unitDisplay: language === "fa" ? "long" : "short", maximumFractionDigits: 1 };
const megabytes = numbers({ ...unit, unit: "megabyte" });
const kilobytes = numbers({ ...unit, unit: "kilobyte" });

export const number = numbers({});
export const compact = numbers({ notation: "compact", maximumFractionDigits: 1 });
export const percent = numbers({ style: "percent" });
export const exactMoney = numbers({ ...dollars, maximumFractionDigits: 4 });
export const money = (cost) => (cost && cost < 0.01 ? fractions : cents)(cost);
export const size = (bytes) => (bytes < 1e6 ? kilobytes(Math.max(bytes / 1e3, 0.1)) : megabytes(bytes / 1e6));
const timeUnit = { ...unit, unitDisplay: language === "fa" ? "long" : "narrow" };
const seconds = numbers({ ...timeUnit, unit: "second" });
const minutes = numbers({ ...timeUnit, unit: "minute" });
export const duration = (length) =>
	length < 60 ? seconds(length) : `${minutes(Math.floor(length / 60))} ${seconds(Math.floor(length % 60))}`;
export const clock = dates({ timeStyle: "short" });
export const day = dates({ dateStyle: "long" });
export const moment = dates({ dateStyle: "medium", timeStyle: "short" });
export const momentIn = (timeZone, at) =>
	parted(dates({ weekday: "long", timeZone })(at), dates({ dateStyle: "medium", timeStyle: "short", timeZone })(at));
export const utcDay = dates({ month: "short", day: "numeric", timeZone: "UTC" });
export const list = formatter(Intl.ListFormat, {});

/** For matching as one types. Whom a message calls is the coordinator's to say. */
export const fold = (text) =>
	text
		.toLowerCase()
		.replace(/[يى]/g, "ی")
		.replace(/ك/g, "ک")
		.replace(/[۰-۹٠-٩]/g, (digit) => digit.charCodeAt(0) % 16);
