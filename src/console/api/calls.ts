import type { CallOptions } from "@connectrpc/connect";
import { type UseQueryOptions, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { useId, useSyncExternalStore } from "react";
import { persist, type Rota } from "rota/client";
import { v7 as uuid } from "uuid";
import type { Terms, UnderWay } from "./changes.js";
import { useConnection } from "./connection.js";

interface ReadOptions<T> extends Omit<UseQueryOptions<T>, "queryKey" | "queryFn"> {
  /** The session whose changes trigger a refetch, or `all` for any session. */
  follows?: string;
}

interface ChangeOptions<Input> {
  terms?(input: Input): Terms;
  /** Like `onSuccess`, it is called even if the view has gone. */
  onError?(error: Error): void;
}

/** Runs a query, and retries it through an outage. */
export function useRead<T>(
  queryKey: readonly unknown[],
  read: (rota: Rota, call: CallOptions) => Promise<T>,
  { follows, ...options }: ReadOptions<T> = {},
) {
  const { rota } = useConnection();
  return useQuery({
    queryKey,
    queryFn: ({ signal }) => persist(rota, (call) => read(rota, call), { signal }),
    meta: { follows },
    ...options,
  });
}

/** Runs a mutation, and retries it if the line breaks. All attempts share one request id, so it happens once. */
export function useChange<Output, Input = void>(
  change: (rota: Rota, input: Input, requestId: string, call: CallOptions) => Promise<Output>,
  onSuccess?: (output: Output, input: Input) => void,
  { terms, onError }: ChangeOptions<Input> = {},
) {
  const { rota, changes } = useConnection();
  const queries = useQueryClient();
  const owner = useId();
  const mutation = useMutation({
    mutationFn: (input: Input) => {
      const requestId = uuid();
      return changes.send((call) => change(rota, input, requestId, call), { owner, ...terms?.(input) });
    },
    onSuccess,
    onError,
    onSettled: () => void queries.invalidateQueries({ predicate: ({ meta }) => Boolean(meta?.follows) }),
  });
  const unanswered = useSyncExternalStore(changes.subscribe, () =>
    changes.underWay().find((each) => each.owner === owner && each.isUnanswered),
  );
  return { ...mutation, unanswered };
}

/** Returns the change to a subject that is under way, whichever view began it. */
export function useUnderWay(subject = ""): UnderWay | undefined {
  const { changes } = useConnection();
  return useSyncExternalStore(changes.subscribe, () =>
    changes.underWay().find((each) => each.subject === subject),
  );
}

/** Reads the pages of a list until it ends or `isEnough` returns true. */
export async function readPages<Page extends { nextPageToken: string }, Item>(
  list: (pageToken: string) => Promise<Page>,
  itemsOf: (page: Page) => Item[],
  isEnough: (items: Item[]) => boolean = () => false,
): Promise<{ items: Item[]; hasMore: boolean }> {
  const items: Item[] = [];
  let pageToken = "";
  do {
    const page = await list(pageToken);
    items.push(...itemsOf(page));
    pageToken = page.nextPageToken;
  } while (pageToken && !isEnough(items));
  return { items, hasMore: pageToken !== "" };
}

/** Collects a stream of chunks into a blob. */
export async function bytesOf(frames: AsyncIterable<{ chunk: Uint8Array }>): Promise<Blob> {
  const chunks: BlobPart[] = [];
  for await (const { chunk } of frames) chunks.push(chunk.slice());
  return new Blob(chunks);
}
