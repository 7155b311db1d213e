import { startModelDouble } from "./model-double.js";
import { gate } from "./turns.js";

/** Two agents, `one` and `two`, whose model holds each turn until it is released. */
export async function openTurnstile(settings = {}) {
  const held = [];
  const order = [];
  const snapshots = [];
  const model = await startModelDouble(({ input }) => {
    const { open, opened } = gate();
    held.push({ input, open });
    order.push(input);
    snapshots.push(held.map((each) => each.input));
    return [opened, "done"];
  });
  const agents = Object.fromEntries(["one", "two"].map((id) => [id, { model: "main", ...settings[id] }]));
  const release = () => held.shift().open();
  return {
    config: { models: { main: model.config }, agents },
    /** The inputs, as their turns reached the model. */
    order,
    entered: model.requested,
    /** Lets the oldest go. */
    release,
    async drain(total) {
      for (let count = 1; count <= total; count++) {
        await model.requested(count);
        release();
      }
    },
    /** The most turns with such an input that were held at once. */
    most: (pattern) =>
      Math.max(...snapshots.map((inputs) => inputs.filter((input) => pattern.test(input)).length)),
  };
}
