import { useState } from "react";
import type { Approval } from "rota/client";
import type { Unsent } from "./unsent.js";

/** What a session is doing, as far as that decides what a message does. */
export interface Situation {
  activeTurnId?: string;
  /** True if the active turn is asleep, so that a message wakes it. */
  wakes?: boolean;
  onlySteers?: boolean;
  /** The oldest open question that the caller can answer in words. */
  question?: Approval;
}

type Mode = "answer" | "queue" | "steer";

const names: Record<Mode, string> = { answer: "Answer", queue: "Queue", steer: "Steer" };
const hints: Record<Mode, string> = {
  answer: "Answer the agent's question",
  queue: "Write what should follow this turn",
  steer: "Tell the agent something at its next step",
};

/**
 * Chooses what the composer does with its text. It answers a question that was open when the typing began. A question
 * that comes later is only offered, because the text was not written for it. Steer is chosen for one message to one
 * turn, because the choice is out of sight between turns.
 */
export function useMode({ activeTurnId, wakes, onlySteers, question }: Situation, { text, files }: Unsent) {
  const [steeredTurnId, setSteeredTurnId] = useState<string>();
  const [meant, setMeant] = useState<{ questionId?: string; answers?: boolean }>({});
  if (text === "" && meant.questionId !== question?.id) setMeant({ questionId: question?.id, answers: true });

  const mayAnswer = question !== undefined && files.length === 0;
  const answers = mayAnswer && meant.answers && meant.questionId === question.id;
  const steers = activeTurnId && (onlySteers || steeredTurnId === activeTurnId);
  const mode: Mode = answers ? "answer" : steers ? "steer" : "queue";
  const isOffered = { answer: mayAnswer, queue: !onlySteers, steer: Boolean(activeTurnId) };
  const wakingHint = wakes && !answers && "Write a message, which wakes the agent";
  return {
    mode,
    options: (["answer", "queue", "steer"] as const)
      .filter((each) => isOffered[each])
      .map((each) => [each, names[each]] as const),
    hint: activeTurnId || answers ? wakingHint || hints[mode] : "Write a message",
    choose(chosen: Mode) {
      setMeant({ questionId: question?.id, answers: chosen === "answer" });
      setSteeredTurnId(chosen === "steer" ? activeTurnId : undefined);
    },
    endSteering: () => setSteeredTurnId(undefined),
  };
}
