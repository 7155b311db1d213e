import { LoaderCircle } from "lucide-react";
import { useSyncExternalStore } from "react";
import { useConnection } from "../api/connection.js";
import { Button } from "../ui/button.js";

/** Says on every page that the server is away, and that changes are still being sent to it. */
export function Outage() {
  const { activity, changes } = useConnection();
  const isDown = useSyncExternalStore(activity.subscribe, activity.isDown);
  const unanswered = useSyncExternalStore(changes.subscribe, changes.underWay).filter(
    ({ isUnanswered }) => isUnanswered,
  );
  if (!isDown && unanswered.length === 0) return null;
  const stop = () => {
    for (const change of unanswered) change.stop();
  };
  return (
    <div className="outage" data-tone="warn" role="status">
      <LoaderCircle className="spin" /> Reconnecting to the server.{" "}
      {unanswered.length === 0 ? (
        <span className="desktop">This page will catch up by itself.</span>
      ) : (
        <>
          What you last did may or may not have arrived, and is being sent again.{" "}
          <Button onClick={stop}>Stop trying</Button>
        </>
      )}
    </div>
  );
}
