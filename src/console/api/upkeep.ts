/** For what is not a session, such as a key or a schedule, and so has no activity to follow. */
import { Code, ConnectError } from "rota/client";

/** Has a read made again after each of this tab's changes, after an outage, and every few seconds. */
export const polled = { follows: "changes", refetchInterval: 5000 };

/** Returns false if the subject of a call has gone. A deletion that is sent again after an outage finds it so. */
export const unlessGone = (call: Promise<unknown>) =>
  call.then(
    () => true,
    (error: unknown) => {
      if (ConnectError.from(error).code === Code.NotFound) return false;
      throw error;
    },
  );
