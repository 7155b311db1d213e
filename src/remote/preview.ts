import type { Artifact, TaskArtifactUpdateEvent } from "@a2a-js/sdk";

/** Between the texts of two artifacts. */
export const separator = "\n\n";

/**
 * Turns a task's artifacts, as they arrive, into deltas. Deltas can only add to the end, so once a peer changes
 * anything else the preview stops, and the completed message takes its place.
 */
export class Preview {
  #shown = "";
  /** The artifacts that have text, in order. */
  #ids: string[] = [];
  #stopped = false;

  constructor(private readonly show: (text: string) => void) {}

  /** A subscription opens with all that the task has so far. */
  catchUp(artifacts: readonly Artifact[]): void {
    const text = artifactText(artifacts);
    this.#stopped ||= !text.startsWith(this.#shown);
    this.#ids = artifacts.filter(textOf).map(({ artifactId }) => artifactId);
    this.#add(text.slice(this.#shown.length));
  }

  update({ artifact, append }: TaskArtifactUpdateEvent): void {
    if (!artifact) return;
    const text = textOf(artifact);
    if (this.#ids.includes(artifact.artifactId)) {
      this.#stopped ||= !append || (text !== "" && this.#ids.at(-1) !== artifact.artifactId);
      this.#add(text);
    } else if (text) {
      this.#add(this.#ids.push(artifact.artifactId) > 1 ? separator + text : text);
    }
  }

  #add(text: string): void {
    if (this.#stopped || !text) return;
    this.#shown += text;
    this.show(text);
  }
}

export function artifactText(artifacts: readonly Pick<Artifact, "parts">[]): string {
  return artifacts.map(textOf).filter(Boolean).join(separator);
}

/** Another Rota shows its tools' results as artifacts, and they are no part of its answer. */
export function isWorkings({ metadata }: Partial<Artifact>): boolean {
  return metadata?.kind === "tool_result";
}

function textOf(artifact: Pick<Artifact, "parts">): string {
  const parts = isWorkings(artifact) ? [] : artifact.parts;
  return parts.map(({ content }) => (content?.$case === "text" ? content.value : "")).join("");
}
