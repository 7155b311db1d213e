import { useQueryClient } from "@tanstack/react-query";
import { MessageSquareText, ThumbsDown, ThumbsUp } from "lucide-react";
import { useState } from "react";
import type { Rating } from "rota/client";
import { readPages, useChange, useRead } from "../api/calls.js";
import { useConnection } from "../api/connection.js";
import { useDraft } from "../common/drafts.js";
import { actorName } from "../common/preferences.js";
import { Button } from "../ui/button.js";
import { Confirm } from "../ui/confirm.js";
import { Dialog } from "../ui/dialog.js";
import { plural, shortId } from "../ui/format.js";
import { Segments } from "../ui/segments.js";
import { ErrorNotice } from "../ui/states.js";
import { Time } from "../ui/time.js";

interface Rated {
  sessionId: string;
  turnId: string;
  /** A copied turn's ratings are kept with the session that ran it. */
  isCopied: boolean;
}

const verdicts = [
  ["good", "Good"],
  ["bad", "Bad"],
] as const;

/** Reads a turn's ratings, and changes the caller's own. One read serves all of a session's turns. */
function useRatings({ sessionId, turnId, isCopied }: Rated) {
  const { caller } = useConnection();
  const queries = useQueryClient();
  const filter = isCopied ? { turnId } : { sessionId };
  const { data, isPending } = useRead(
    ["turn-ratings", filter],
    (rota, call) =>
      readPages(
        (pageToken) => rota.turns.listRatings({ ...filter, pageSize: 1000, pageToken }, call),
        (page) => page.ratings,
      ),
    { staleTime: 5000 },
  );
  const rater =
    caller.actor || actorName() || (caller.credentialId ? `key:${caller.credentialId}` : "anonymous");
  const rate = useChange(
    async (rota, rating: { score: number; comment?: string } | { withdraw: true }, _, call) => {
      await rota.turns.rateTurn({ turnId, rater, ...rating }, call);
      await queries.invalidateQueries({ queryKey: ["turn-ratings"] });
    },
  );
  const all = data?.items.filter((rating) => rating.turnId === turnId) ?? [];
  const own = all.find((rating) => rating.rater === rater);
  return { own, others: all.filter((rating) => rating !== own), rate, isLoaded: !isPending };
}

/** Offers thumbs, which rate at once, and a way to the comments. */
export function RatingButtons({ onOpen, ...rated }: Rated & { onOpen(): void }) {
  const { caller } = useConnection();
  const { own, others, rate, isLoaded } = useRatings(rated);
  const thumb = (score: 1 | -1) => {
    const isPressed = Math.sign(own?.score ?? 0) === score;
    const press = () => {
      if (!isPressed) return rate.mutate({ score, comment: own?.comment });
      // Taking a rating back would discard its comment too, so that is done where the comment is in sight.
      return own?.comment ? onOpen() : rate.mutate({ withdraw: true });
    };
    return (
      <Button
        look="quiet"
        icon={score > 0 ? ThumbsUp : ThumbsDown}
        label={score > 0 ? "Good answer" : "Bad answer"}
        aria-pressed={isPressed}
        disabled={!isLoaded}
        onClick={() => rate.isPending || press()}
      />
    );
  };
  const summary =
    own?.comment ||
    (others.length > 0 ? plural(others.length + (own ? 1 : 0), "rating") : own && "Add a comment");
  return (
    <>
      {caller.canAnswer && thumb(1)}
      {caller.canAnswer && thumb(-1)}
      {summary && (
        <Button
          look="quiet"
          className="button comment"
          icon={MessageSquareText}
          title="Ratings and comments"
          onClick={onOpen}
        >
          <span className="clip">{summary}</span>
        </Button>
      )}
      <ErrorNotice error={rate.error} />
    </>
  );
}

export function RatingDialog({ onClose, ...rated }: Rated & { onClose(): void }) {
  const { caller } = useConnection();
  const { own, others, rate } = useRatings(rated);
  const [draft, setDraft] = useDraft(`rating/${rated.turnId}`);
  const [comment, setComment] = useState(draft || (own?.comment ?? ""));
  const [score, setScore] = useState(own?.score ?? 1);
  if (!caller.canAnswer) {
    return (
      <Dialog title="Ratings" onClose={onClose}>
        <Others ratings={own ? [own, ...others] : others} />
      </Dialog>
    );
  }
  const onSuccess = () => {
    setDraft("");
    onClose();
  };
  return (
    <Confirm
      title="Rate this answer"
      verb="Save"
      change={{ ...rate, mutate: () => rate.mutate({ score, comment }, { onSuccess }) }}
      onClose={onClose}
      onCancel={() => setDraft("")}
    >
      <div className="actions">
        <Segments
          label="Your rating"
          value={score < 0 ? "bad" : "good"}
          options={verdicts}
          onChange={(verdict) => setScore(verdict === "good" ? 1 : -1)}
        />
        <span className="spacer" />
        {own && (
          <Button look="quiet" onClick={() => rate.mutate({ withdraw: true }, { onSuccess })}>
            Remove my rating
          </Button>
        )}
      </div>
      <label className="field">
        Comment (optional)
        <textarea
          rows={3}
          value={comment}
          onChange={({ target }) => {
            setComment(target.value);
            setDraft(target.value);
          }}
        />
      </label>
      {others.length > 0 && <Others ratings={others} />}
    </Confirm>
  );
}

const scoreText = (score: number) => (score === 1 ? "Good" : score === -1 ? "Bad" : `Scored ${score}`);
const raterText = (rater: string) =>
  rater.replace(/^(key|token):(.+)/, (_, kind, id) => `a ${kind} (${shortId(id)})`);

function Others({ ratings }: { ratings: Rating[] }) {
  return (
    <ul className="others-ratings" aria-label="Ratings">
      {ratings.map(({ id, score, rater, comment, updateTime }) => (
        <li key={id}>
          <b>{scoreText(score)}</b>{" "}
          <small>
            by {raterText(rater)}, <Time at={updateTime} />
          </small>
          {comment && <p className="as-written">{comment}</p>}
        </li>
      ))}
    </ul>
  );
}
