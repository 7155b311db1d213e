import { Ellipsis, Inbox, Keyboard, type LucideIcon, MessagesSquare, Plus, Settings2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { GetCallerResponse } from "rota/client";
import { Link, useLocation } from "wouter";
import { canCreate, onlyApproves, useConnection } from "../api/connection.js";
import { usePending } from "../api/pending-approvals.js";
import { Dialog } from "../ui/dialog.js";
import mark from "../ui/mark.svg";
import { placesOf } from "./places.js";
import { Settings } from "./settings.js";
import { Shortcuts } from "./shortcuts.js";

export function Sidebar() {
  const { caller } = useConnection();
  const { countLabel } = usePending();
  const [dialog, setDialog] = useState<"more" | "settings" | "shortcuts">();
  const close = () => setDialog(undefined);
  const places = onlyApproves(caller) ? [] : placesOf(caller);
  const links = places.map(({ path, icon, name, keys }) => (
    <NavItem key={path} href={path} icon={icon} name={name} keys={keys} onClick={close} />
  ));
  return (
    <>
      <nav className="sidebar" aria-label="Main">
        <div className="brand">
          <img src={mark} alt="" width={30} height={30} />
          <div>
            <strong>Rota</strong>
            <small className="clip">
              {caller.tenant} · {roleOf(caller)}
            </small>
          </div>
        </div>
        {canCreate(caller) && (
          <Link href="/sessions/new" className="button desktop" data-keys="n">
            <Plus /> New session <kbd aria-hidden>N</kbd>
          </Link>
        )}
        <NavItem href="/approvals" icon={Inbox} name="Approvals" keys="g a">
          {countLabel && <span className="tally">{countLabel}</span>}
        </NavItem>
        {!onlyApproves(caller) && (
          <NavItem href="/sessions" icon={MessagesSquare} name="Sessions" keys="g s" />
        )}
        {places.length > 0 && (
          <>
            <div className="places desktop">{links}</div>
            <button type="button" className="place phone" onClick={() => setDialog("more")}>
              <Ellipsis /> More
            </button>
          </>
        )}
        <span className="spacer desktop" />
        <button type="button" className="place desktop" data-keys="?" onClick={() => setDialog("shortcuts")}>
          <Keyboard /> Shortcuts <kbd aria-hidden>?</kbd>
        </button>
        <button type="button" className="place" onClick={() => setDialog("settings")}>
          <Settings2 /> Settings
        </button>
      </nav>
      {dialog === "more" && (
        <Dialog title="More" onClose={close}>
          <div className="places">{links}</div>
        </Dialog>
      )}
      {dialog === "settings" && <Settings onClose={close} />}
      {dialog === "shortcuts" && <Shortcuts onClose={close} />}
    </>
  );
}

function roleOf({
  credentialId,
  issuer,
  displayName,
  grant,
  canOperate,
  canRun,
  canApprove,
}: GetCallerResponse): string {
  if (!credentialId) return "Open server";
  if (grant && issuer) return displayName || grant.userId;
  if (grant) return grant.userId ? `Token for ${grant.userId}` : "Session token";
  if (canOperate) return "Operator";
  if (canApprove) return canRun ? "Admin" : "Approver";
  return canRun ? "Runner" : "Viewer";
}

function NavItem(props: {
  href: string;
  icon: LucideIcon;
  name: string;
  keys: string;
  onClick?(): void;
  children?: ReactNode;
}) {
  const [path] = useLocation();
  const current = path.startsWith(props.href) ? "page" : undefined;
  return (
    <Link
      href={props.href}
      className="place"
      aria-current={current}
      data-keys={props.keys}
      onClick={props.onClick}
    >
      <props.icon /> {props.name} {props.children}
    </Link>
  );
}
