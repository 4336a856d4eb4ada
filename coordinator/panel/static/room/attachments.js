// The files of a draft. Each is uploaded as soon as it is pasted, dropped or chosen.

import { at, upload } from "../lib/api.js";
import { h, redraw } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { tool } from "../lib/parts.js";
import { toast } from "../lib/toast.js";
import { size, t } from "../lib/words.js";
import { fileLink, isImage } from "./message.js";

const MAX_BYTES = 100 << 20;
const MAX_FILES = 20;

export class Attachments {
	#hovering = false;
	#queue = Promise.resolve(); // one at a time, which leaves the browser a connection for Stop

	constructor(room, files, onChange) {
		Object.assign(this, { room, onChange, items: files.map((file) => ({ file })) });
	}

	get ready() {
		return this.items.map((item) => item.file).filter((file) => file.id);
	}

	get unfinished() {
		return this.items.some((item) => !item.file.id);
	}

	clear() {
		for (const item of this.items.splice(0)) item.control?.abort();
	}

	add(files) {
		if (this.items.length + files.length > MAX_FILES) {
			toast(t("A message takes at most {count} files, so none of these was attached.", { count: MAX_FILES }), "bad");
			return;
		}
		for (const file of files) {
			if (file.size > MAX_BYTES) toast(t("{name} is larger than 100 MiB.", { name: file.name }), "bad");
			else {
				this.items.push({ file, control: new AbortController() });
				this.#upload(this.items.at(-1));
			}
		}
		this.onChange();
	}

	#upload(item) {
		Object.assign(item, { share: 0, error: null });
		const progress = (share) => {
			item.share = share;
			redraw();
		};
		this.#queue = this.#queue.then(async () => {
			if (!this.items.includes(item)) return;
			try {
				item.file = await upload(
					at`rooms/${this.room}/files?name=${item.file.name}`,
					item.file,
					item.control.signal,
					progress,
				);
			} catch (error) {
				item.error = error;
			}
			this.onChange();
		});
	}

	resume() {
		for (const item of this.items) if (item.error?.passing) this.#upload(item);
	}

	paste(event) {
		const { files, types } = event.clipboardData;
		// A spreadsheet's cells come as text and as a picture of it.
		if (!files.length || (types.includes("text/plain") && types.includes("text/html"))) return;
		event.preventDefault();
		this.add(files);
	}

	dropZone() {
		const over = (event) => {
			const files = event.dataTransfer.types.includes("Files");
			this.#hovering = files && event.type === "dragover";
			if (files) event.preventDefault();
			if (files && event.type === "drop") this.add(event.dataTransfer.files);
		};
		return {
			ondragover: over,
			ondragleave: over,
			ondrop: over,
			"data-drop": this.#hovering && t("Drop files to attach them"),
		};
	}

	picker() {
		const onchange = ({ target }) => {
			this.add(target.files);
			target.value = "";
		};
		return [
			tool("attach", t("Attach files"), ({ currentTarget }) => currentTarget.nextSibling.click()),
			h("input", { type: "file", multiple: true, hidden: true, onchange }),
		];
	}

	view() {
		const chip = (item) => {
			const { file, error } = item;
			const remove = () => {
				this.items = this.items.filter((each) => each !== item);
				item.control?.abort();
				this.onChange();
			};
			const progress = h("progress", { value: item.share, "aria-label": t("Uploading") });
			return h(
				"li.file",
				file.id && isImage(file) ? h("img", { src: fileLink(this.room, file), alt: "" }) : icon("file"),
				h("bdi", file.name),
				error ? h("small.bad", error.message) : file.id ? h("small", size(file.size)) : progress,
				tool("close", t("Remove {name}", { name: file.name }), remove),
			);
		};
		return this.items.length > 0 && h("ul.files", this.items.map(chip));
	}
}
