import { LogOut } from "lucide-react";
import { useState } from "react";
import { ActorFields } from "../access/actor-fields.js";
import { useConnection } from "../api/connection.js";
import { tenantUrl } from "../api/tenant.js";
import { applyTheme, chosenTheme, themes } from "../common/preferences.js";
import { Button } from "../ui/button.js";
import { Dialog } from "../ui/dialog.js";
import { humanize } from "../ui/format.js";
import { Segments } from "../ui/segments.js";
import { Notice } from "../ui/states.js";

export function Settings({ onClose }: { onClose(): void }) {
  const { caller, signOut } = useConnection();
  const [theme, setTheme] = useState(chosenTheme);
  const choose = (next: string) => {
    applyTheme(next);
    setTheme(next);
  };
  return (
    <Dialog title="Settings" onClose={onClose}>
      <div className="field">
        Theme
        <Segments
          label="Theme"
          value={theme}
          onChange={choose}
          options={themes.map((each) => [each, humanize(each)])}
        />
      </div>
      <ActorFields />
      {caller.canOperate && (
        <form action={(form) => location.assign(tenantUrl(String(form.get("tenant")), "/sessions"))}>
          <label className="field">
            Tenant
            <span className="actions">
              <input name="tenant" defaultValue={caller.tenant} required pattern="[\w.\-]{1,64}" />
              <Button type="submit">Switch</Button>
            </span>
          </label>
        </form>
      )}
      {caller.credentialId ? (
        <Button icon={LogOut} onClick={signOut}>
          Sign out
        </Button>
      ) : (
        <Notice>
          This server has no keys, so whoever reaches it is an operator. <code>rota keys create</code> closes
          it.
        </Notice>
      )}
    </Dialog>
  );
}
