// A form sends only what was edited in it. Sending the rest would undo what others changed while it was open.

/** A text box turns every kind of line end into "\n", and that is no edit. */
const comparable = (value) => (typeof value === "string" ? value.replace(/\r\n?/g, "\n") : value);

/**
 * Those of a form's `values` that differ from what it was `openedWith`.
 * A list such as `staff` is sent as its differences, `add_staff` and `remove_staff`.
 */
export function edits(openedWith, values) {
	const edited = {};
	for (const [name, value] of Object.entries(values)) {
		const before = openedWith[name];
		if (Array.isArray(value)) {
			const added = value.filter((each) => !before.includes(each));
			const removed = before.filter((each) => !value.includes(each));
			if (added.length) edited[`add_${name}`] = added;
			if (removed.length) edited[`remove_${name}`] = removed;
		} else if (comparable(value) !== comparable(before)) edited[name] = value;
	}
	return edited;
}
