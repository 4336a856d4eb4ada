import { redraw } from "./dom.js";
import { refused, t } from "./words.js";

const PATIENCE = 45_000;

/** Its status is 0 when the coordinator could not be reached. */
class Refusal extends Error {
	constructor(status, body) {
		let answer = {};
		try {
			answer = JSON.parse(body) ?? {};
		} catch {
			// No answer, or a proxy's own page.
		}
		super(answer.error ? refused(answer) : t("The coordinator cannot be reached."));
		this.field = answer.facts?.field;
		this.status = status;
		this.code = answer.code;
	}

	get passing() {
		return [0, 401, 408, 429].includes(this.status) || this.status >= 500;
	}
}

/** A tag for paths, which escapes what goes into them. */
export const at = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export async function call(method, path, body, ...signals) {
	let response;
	let text;
	try {
		response = await fetch(`/api/${path}`, {
			method,
			headers: { "content-type": "application/json" },
			body: JSON.stringify(body),
			signal: AbortSignal.any([AbortSignal.timeout(PATIENCE), ...signals]),
		});
		text = await response.text();
	} catch {
		throw new Refusal(0);
	}
	if (!response.ok) throw new Refusal(response.status, text);
	return text ? JSON.parse(text) : null;
}

const early = new Map();

/** Ask now for what the next `get` of this path will want. A failure is left for that one to meet again. */
export function prefetch(path) {
	early.set(
		path,
		call("GET", path).catch(() => null),
	);
}

export async function get(path) {
	const asked = early.get(path);
	early.delete(path);
	return (await asked) ?? call("GET", path);
}

export const post = (path, body) => call("POST", path, body);

/** `fetch` cannot report an upload's progress. */
export function upload(path, file, signal, onProgress) {
	return new Promise((resolve, reject) => {
		const request = new XMLHttpRequest();
		signal.onabort = () => request.abort();
		request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
		request.onloadend = () =>
			request.status === 200
				? resolve(JSON.parse(request.responseText))
				: reject(new Refusal(request.status, request.responseText));
		request.open("POST", `/api/${path}`);
		request.send(file);
	});
}

/** Something fetched for a view: `value` once it has come, or `error`. A late answer never replaces a newer. */
export function resource(load) {
	let latest = 0;
	const held = {
		async refresh() {
			const mine = ++latest;
			const outcome = await load().then(
				(value) => ({ value, error: null }),
				(error) => (error.passing ? { error } : { error, value: undefined }),
			);
			if (mine === latest) Object.assign(held, outcome);
			redraw();
		},
	};
	held.refresh();
	return held;
}
