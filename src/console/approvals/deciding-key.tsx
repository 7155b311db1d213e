import { readPages, useRead } from "../api/calls.js";
import { canManage, useConnection } from "../api/connection.js";
import { shortId } from "../ui/format.js";

/** Tells an admin which API key made a decision. Others may not list keys, and a token's decision names its person. */
export function DecidingKey({ id }: { id: string }) {
  const { caller } = useConnection();
  const { data: keys } = useRead(
    ["deciding key", id],
    async (rota, call) => {
      const list = (pageToken: string) => rota.operator.listKeys({ pageSize: 1000, pageToken }, call);
      return (await readPages(list, (page) => page.keys)).items;
    },
    { enabled: id !== "" && canManage(caller), staleTime: Infinity },
  );
  const key = keys?.find((each) => each.id === id);
  if (!key) return null;
  return (
    <small>
      Decided with the key {key.name && `“${key.name}”, `}id …{shortId(id)}.
    </small>
  );
}
