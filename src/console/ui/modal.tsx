import "./modal.css";
import { type ReactNode, useLayoutEffect, useRef } from "react";

/** A dialog that ends with its own buttons. Esc closes it only if it has an `onClose`, and a click outside never does. */
export function Modal(props: { title: string; onClose?(): void; children: ReactNode }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // Closing it before it is removed gives the focus back to the control that opened it.
    return () => element?.close();
  }, []);
  return (
    <dialog
      ref={dialog}
      className="card modal"
      aria-label={props.title}
      closedby={props.onClose ? "closerequest" : "none"}
      onClose={() => (props.onClose ? props.onClose() : dialog.current?.showModal())}
    >
      <h2>{props.title}</h2>
      {props.children}
    </dialog>
  );
}
