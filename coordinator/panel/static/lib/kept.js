// What this browser remembers. Its tabs share it.

const PREFIX = "otagh.";

export const recall = (name) => JSON.parse(localStorage.getItem(PREFIX + name));

export function keep(name, value) {
	if (value == null) localStorage.removeItem(PREFIX + name);
	else localStorage.setItem(PREFIX + name, JSON.stringify(value));
}

export const keptUnder = (start) =>
	Object.keys(localStorage)
		.filter((key) => key.startsWith(PREFIX + start))
		.map((key) => key.slice(PREFIX.length))
		.sort();

export const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
