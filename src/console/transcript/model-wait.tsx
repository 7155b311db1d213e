import { describeWait, type ModelWait } from "rota/client";
import { msOf } from "../ui/format.js";
import { Notice } from "../ui/states.js";
import { fullTime } from "../ui/time.js";

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

/** Says which model a turn waits for, since when and for how much longer. */
export function ModelWaitNotice({ wait }: { wait: ModelWait }) {
  const { startTime, retryTime, expireTime, error } = wait;
  return (
    <Notice tone="warn">
      <p role="status">
        <b>{describeWait({ modelWait: wait })}</b>
      </p>
      <p>
        It has waited since <Clock at={startTime} />, and goes on by itself.
        {retryTime && (
          <>
            {" "}
            The next try is at <Clock at={retryTime} />.
          </>
        )}
        {expireTime && (
          <>
            {" "}
            It gives up at <Clock at={expireTime} />.
          </>
        )}
      </p>
      {error && (
        <p className="clip" title={error}>
          {error}
        </p>
      )}
    </Notice>
  );
}

/** Shows the time of day, and the date too unless it is today. */
function Clock({ at }: { at: ModelWait["startTime"] }) {
  const date = new Date(msOf(at));
  const isToday = date.toDateString() === new Date().toDateString();
  return <time dateTime={date.toISOString()}>{isToday ? clock.format(date) : fullTime(at)}</time>;
}
