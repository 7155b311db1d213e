import { RefreshCw } from "lucide-react";
import { type ReactNode, useEffect, useLayoutEffect, useRef, useState } from "react";
import { Button } from "../ui/button.js";
import { Pager } from "../ui/pager.js";
import { usePlace } from "./list-place.js";

interface Props<Item> {
  label: string;
  /** Says what is listed, and in what order. */
  note: string;
  items: Item[];
  nextPage: string;
  heads: ReactNode;
  empty: ReactNode;
  /** Draws a row. One that has left the page while the order was held has no `item`, but may have the `last` one seen. */
  row(id: string, item: Item | undefined, last: Item | undefined): ReactNode;
}

/**
 * A page of a live list. Its rows keep their places while someone may be aiming at one: when the pointer or the focus
 * is on them, when they are scrolled, and always on a touch screen, where a finger cannot be seen coming.
 */
export function SteadyList<Item extends { id: string }>(props: Props<Item>) {
  const { left, record } = usePlace();
  const pane = useRef<HTMLDivElement>(null);
  const [hasPointer, setHasPointer] = useState(false);
  const [hasFocus, setHasFocus] = useState(false);
  const [isScrolled, setIsScrolled] = useState(Boolean(left?.top));
  const latest = props.items.map(({ id }) => id);
  const [ids, setIds] = useState(left?.top ? left.ids : latest);
  const [seen] = useState(() => new Map<string, Item>());
  for (const id of seen.keys()) if (!ids.includes(id)) seen.delete(id);
  for (const item of props.items) seen.set(item.id, item);

  const isBehind = ids.join() !== latest.join();
  const isHeld = hasPointer || hasFocus || isScrolled || matchMedia("(hover: none)").matches;
  if (isBehind && (!isHeld || ids.length === 0)) setIds(latest);

  useLayoutEffect(() => {
    pane.current?.scrollTo(0, left?.top ?? 0);
  }, [left]);
  useEffect(() => record(pane.current?.scrollTop ?? 0, ids));
  const catchUp = () => {
    setIds(latest);
    pane.current?.scrollTo(0, 0);
  };

  return (
    <>
      <div className="list-status" role="status">
        <small className="clip spacer">{ids.length > 0 && props.note}</small>
        {isBehind && (
          <Button look="quiet" icon={RefreshCw} onClick={catchUp}>
            Show the latest
          </Button>
        )}
      </div>
      <div
        ref={pane}
        className="page"
        onPointerOver={() => setHasPointer(true)}
        onPointerLeave={() => setHasPointer(false)}
        onScroll={({ currentTarget: { scrollTop } }) => {
          setIsScrolled(scrollTop > 0);
          record(scrollTop, ids);
        }}
      >
        {ids.length === 0 ? (
          props.empty
        ) : (
          <nav aria-label={props.label} onFocus={() => setHasFocus(true)} onBlur={() => setHasFocus(false)}>
            {props.heads}
            {ids.map((id) => props.row(id, latest.includes(id) ? seen.get(id) : undefined, seen.get(id)))}
          </nav>
        )}
        <div className="session-pager">
          <Pager next={props.nextPage} />
        </div>
      </div>
    </>
  );
}
