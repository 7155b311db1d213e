import { ArrowDown } from "lucide-react";
import {
  type ReactElement,
  type ReactNode,
  type RefObject,
  useCallback,
  useEffect,
  useLayoutEffect,
  useRef,
  useState,
} from "react";
import { Virtualizer, type VirtualizerHandle } from "virtua";
import { Button } from "../ui/button.js";
import { CardHold } from "./card-hold.js";
import type { Place } from "./place.js";
import type { Row } from "./rows.js";

interface Props {
  rows: Row[];
  draw(row: Row): ReactElement;
  /** Set while there are older rows to load. */
  loadOlder?(): void;
  /** Where it opens, if not at the end. */
  start?: Place;
  /** Is told where the reader is, or undefined at the end. */
  onMove(place: Place | undefined): void;
  /** Each change of this scrolls to the end. */
  sentCount: number;
  /** Shown after the rows and never unmounted, so that a half-written decision survives scrolling. */
  children: ReactNode;
}

const topPx = 32;
const nearTopPx = 1200;
const nearEndPx = 32;

/** Renders only the visible rows. It sticks to the end until the reader scrolls away, and then keeps their place. */
export function Scroller({ rows, draw, loadOlder, start, onMove, sentCount, children }: Props) {
  const viewport = useRef<HTMLDivElement>(null);
  const list = useRef<VirtualizerHandle>(null);
  const [opening] = useState(() => ({ index: rows.findIndex(({ key }) => key === start?.rowKey), start }));
  const { isAway, toEnd, unpin, follow } = usePin(viewport, opening.index < 0);
  const firstKey = useRef(rows[0]?.key);
  const hasGrownAbove = firstKey.current !== undefined && firstKey.current !== rows[0]?.key;
  useLayoutEffect(() => {
    firstKey.current = rows[0]?.key;
  });
  useEffect(() => {
    if (opening.index >= 0) list.current?.scrollToIndex(opening.index, { offset: opening.start?.offsetPx });
  }, [opening]);
  useEffect(() => {
    if (sentCount > 0) toEnd();
  }, [sentCount, toEnd]);

  const onScroll = (element: HTMLElement) => {
    if (follow(element) || !list.current) return onMove(undefined);
    const top = element.scrollTop;
    const index = list.current.findItemIndex(top);
    const row = rows[index];
    onMove(
      row && {
        rowKey: row.key,
        sequence: row.sequence,
        offsetPx: top - topPx - list.current.getItemOffset(index),
      },
    );
    if (top < nearTopPx) loadOlder?.();
  };

  return (
    <div className="scroller">
      <div
        ref={viewport}
        className="port"
        role="log"
        aria-label="Transcript"
        aria-live="off"
        onScroll={({ currentTarget }) => onScroll(currentTarget)}
        // Unpin, so that a section that the reader expands opens downwards and does not push itself out of sight.
        onClickCapture={({ target }) => {
          if (target instanceof Element && target.closest("details:not([open]) > summary")) unpin();
        }}
      >
        <div className="column">
          <div className="older" style={{ height: topPx }}>
            {loadOlder && (
              <Button look="quiet" onClick={loadOlder}>
                Earlier messages
              </Button>
            )}
          </div>
          <Virtualizer
            ref={list}
            data={rows}
            scrollRef={viewport}
            startMargin={topPx}
            shift={hasGrownAbove}
            bufferSize={600}
          >
            {draw}
          </Virtualizer>
          {children}
        </div>
      </div>
      {isAway && <Button icon={ArrowDown} label="Go to the end" onClick={toEnd} />}
    </div>
  );
}

/** Keeps the end in sight as the content grows, while the reader is at the end and is not on an approval's card. */
function usePin(viewport: RefObject<HTMLElement | null>, startsPinned: boolean) {
  const position = useRef({ isPinned: startsPinned, top: 0, height: 0 });
  const hold = useRef<CardHold>(null);
  const [isAway, setIsAway] = useState(false);

  useLayoutEffect(() => {
    const element = viewport.current;
    const column = element?.firstElementChild;
    if (!element || !(column instanceof HTMLElement)) return;
    const cardHold = new CardHold(element, column);
    hold.current = cardHold;
    const observer = new ResizeObserver(() => {
      cardHold.keepStill(() => {
        if (position.current.isPinned) element.scrollTop = element.scrollHeight;
      });
      if (cardHold.isHolding()) position.current.top = element.scrollTop;
      position.current.height = element.scrollHeight;
      setIsAway(belowPx(element) > nearEndPx);
    });
    observer.observe(element);
    observer.observe(column);
    return () => {
      observer.disconnect();
      cardHold.end();
    };
  }, [viewport]);

  const toEnd = useCallback(() => {
    position.current.isPinned = true;
    viewport.current?.scrollTo({ top: viewport.current.scrollHeight });
  }, [viewport]);
  const unpin = () => {
    position.current.isPinned = false;
  };
  /** Takes note of a scroll, and returns whether the end is still followed. */
  const follow = (element: HTMLElement) => {
    const { scrollTop: top, scrollHeight: height } = element;
    const was = position.current;
    // Measuring rows moves the scroll offset too, but only together with the height.
    const hasLeft = top < was.top && was.top - top > Math.abs(height - was.height);
    const isPinned = hasLeft ? belowPx(element) < 2 : was.isPinned || belowPx(element) < nearEndPx;
    position.current = { isPinned, top, height };
    setIsAway(!isPinned || (hold.current?.isHolding() === true && belowPx(element) > nearEndPx));
    return isPinned;
  };
  return { isAway, toEnd, unpin, follow };
}

const belowPx = ({ scrollHeight, scrollTop, clientHeight }: HTMLElement) =>
  scrollHeight - scrollTop - clientHeight;
