import { ChevronRight, ChevronsLeft } from "lucide-react";
import { useSearchParams } from "wouter";
import { Button } from "./button.js";

/** Returns the page token in the address, which is empty on the first page. */
export const usePageToken = (param = "page") => useSearchParams()[0].get(param) ?? "";

/** Turns the pages of a list. The page is in the address, so the browser's Back leads to the one before. */
export function Pager({ next, param = "page" }: { next: string; param?: string }) {
  const [params, setParams] = useSearchParams();
  if (!next && !params.has(param)) return null;
  const turnTo = (token: string, from: Element) => {
    const others = [...params].filter(([name]) => name !== param);
    setParams(new URLSearchParams(token ? [...others, [param, token]] : others));
    from.closest(".page")?.scrollTo(0, 0);
  };
  return (
    <div className="actions">
      <small className="spacer">{next ? "There are more." : "This is the last page."}</small>
      <Button
        icon={ChevronsLeft}
        disabled={!params.has(param)}
        onClick={({ currentTarget }) => turnTo("", currentTarget)}
      >
        First page
      </Button>
      <Button disabled={!next} onClick={({ currentTarget }) => turnTo(next, currentTarget)}>
        Next page <ChevronRight />
      </Button>
    </div>
  );
}
