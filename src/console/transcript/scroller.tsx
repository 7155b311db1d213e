import { ArrowDown } from "lucide-react";
import {
  type ReactElement,
  type ReactNode,
  useCallback,
  useEffect,
  useLayoutEffect,
  useRef,
  useState,
} from "react";
import { Virtualizer } from "virtua";
import { Button } from "../ui/button.js";
import type { Row } from "./rows.js";

interface Props {
  rows: Row[];
  draw(row: Row): ReactElement;
  /** Given while there is more above. */
  loadOlder?(): void;
  /** Whenever it changes, the end is shown again. */
  sentCount: number;
  /** Follows the rows, and is always drawn, so that a half-written decision survives scrolling. */
  children: ReactNode;
}

const topPx = 32;
const nearTopPx = 1200;
const nearEndPx = 32;

/** Draws only the rows in sight. It keeps to the end until the reader leaves it, and keeps their place after. */
export function Scroller({ rows, draw, loadOlder, sentCount, children }: Props) {
  const port = useRef<HTMLDivElement>(null);
  const place = useRef({ isPinned: true, top: 0, height: 0, firstKey: rows[0]?.key });
  const [isAway, setIsAway] = useState(false);
  const hasGrownAbove = place.current.firstKey !== undefined && place.current.firstKey !== rows[0]?.key;
  useLayoutEffect(() => {
    place.current.firstKey = rows[0]?.key;
  });

  useLayoutEffect(() => {
    const element = port.current;
    if (!element?.firstElementChild) return;
    const observer = new ResizeObserver(() => {
      if (place.current.isPinned) element.scrollTop = element.scrollHeight;
      else setIsAway(element.scrollHeight - element.scrollTop - element.clientHeight > nearEndPx);
      place.current.height = element.scrollHeight;
    });
    observer.observe(element);
    observer.observe(element.firstElementChild);
    return () => observer.disconnect();
  }, []);

  const toEnd = useCallback(() => {
    place.current.isPinned = true;
    port.current?.scrollTo({ top: port.current.scrollHeight });
  }, []);
  useEffect(() => {
    if (sentCount > 0) toEnd();
  }, [sentCount, toEnd]);

  const onScroll = ({ scrollTop: top, scrollHeight: height, clientHeight }: HTMLElement) => {
    const was = place.current;
    // Rows that are measured move the offset too, but only together with the height.
    const hasLeft = top < was.top && was.top - top > Math.abs(height - was.height);
    const belowPx = height - top - clientHeight;
    const isPinned = hasLeft ? belowPx < 2 : was.isPinned || belowPx < nearEndPx;
    place.current = { ...was, isPinned, top, height };
    setIsAway(!isPinned);
    if (top < nearTopPx && !isPinned) loadOlder?.();
  };

  return (
    <div className="scroller">
      <div
        ref={port}
        className="port"
        role="log"
        aria-label="Transcript"
        aria-live="off"
        onScroll={({ currentTarget }) => onScroll(currentTarget)}
        // What a reader unfolds should open downwards, and not push itself out of sight.
        onClickCapture={({ target }) => {
          if (target instanceof Element && target.closest("details:not([open]) > summary"))
            place.current.isPinned = false;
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
            data={rows}
            scrollRef={port}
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
