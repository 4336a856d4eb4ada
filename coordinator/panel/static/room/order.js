// The order of messages and running turns on the screen. What has been shown never changes place, so a reply stays
// where it was written, although the room numbers replies in the order in which they end.

/** A reply has its turn's key, which lets it take over the element in which it was streamed. */
export const keyOf = (message, turn) => (turn?.reply === message.seq ? turn.id : message.seq);

/**
 * Entries of `{key, message}` and `{key, turn}`. `before` is what this returned the last time.
 * A new message goes above the running turns, unless that would push down what the reader has scrolled back to.
 */
export function inScreenOrder(talk, before) {
	const messages = talk.messages.map((message) => ({ key: keyOf(message, talk.turns.get(message.turn)), message }));
	const running = (talk.current ? talk.openTurns() : [])
		.filter((turn) => turn.state === "running")
		.sort((a, b) => (a.started ?? Infinity) - (b.started ?? Infinity) || a.created - b.created)
		.map((turn) => ({ key: turn.id, turn }));
	const present = new Map([...running, ...messages].map((entry) => [entry.key, entry]));
	const known = new Set(before.map((entry) => entry.key));
	const isNew = (entry) => !known.has(entry.key);

	const kept = before.map((entry) => present.get(entry.key)).filter(Boolean);
	const firstSeq = before.find((entry) => entry.message)?.message.seq ?? 0;
	const older = messages.filter((entry) => isNew(entry) && entry.message.seq < firstSeq);
	const newer = messages.filter((entry) => isNew(entry) && entry.message.seq > firstSeq);
	const place = talk.following ? kept.findLastIndex((entry) => entry.message) + 1 : kept.length;
	return [...older, ...kept.slice(0, place), ...newer, ...kept.slice(place), ...running.filter(isNew)];
}
