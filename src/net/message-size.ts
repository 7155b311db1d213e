export const messageBytes = 32 * 1024 * 1024;

export class MessageTooLarge extends Error {
  override readonly name = "MessageTooLarge";

  constructor() {
    super(`the server sent a message larger than the ${messageBytes / 2 ** 20} MiB that Rota accepts`);
  }
}

/** Passes a body on, and fails it at the first message that is too large: an event, or else the whole. */
export function sizeCheck(isEventStream: boolean, onTooLarge: () => void) {
  let bytes = 0;
  let previous = "";
  return new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      let start = 0;
      const count = (end: number) => {
        bytes += end - start;
        if (bytes <= messageBytes) return;
        onTooLarge();
        throw new MessageTooLarge();
      };
      if (isEventStream) {
        const text = previous + Buffer.from(chunk).toString("latin1");
        // A blank line ends an event, and a line may end in CR, LF or both.
        for (const { index } of text.matchAll(/\n[\r\n]|\r\r/g)) {
          const end = index + 2 - previous.length;
          count(end);
          [bytes, start] = [0, end];
        }
        previous = text.slice(-1);
      }
      count(chunk.length);
      controller.enqueue(chunk);
    },
  });
}
