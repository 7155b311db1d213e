/** How long after a turn of the wheel, a swipe or a key a scroll is taken to be the reader's. */
const gestureMs = 500;
const scrollKeys = ["ArrowUp", "ArrowDown", "PageUp", "PageDown", "Home", "End"];

/**
 * Holds an approval's card at its place on the screen while the pointer or the focus is on it, whatever grows or shrinks
 * around it, so that a click cannot land on another card's button. It scrolls by as much as the card has moved. Where
 * there is too little content to scroll that far, it pads the column. A queued message's button is held in the same way.
 */
export class CardHold {
  readonly #listening = new AbortController();
  /** It stays set in the gaps between cards, so that nothing jumps on the way from one to the next. */
  #pointedAt: Element | undefined;
  #held: { card: Element; top: number; scrollTop: number } | undefined;
  /** True from a scroll of the hold's until its event. The list goes by the old offset meanwhile, and may go back to it. */
  #hasJustScrolled = false;
  #gestureEndsAt = 0;

  constructor(
    private readonly port: HTMLElement,
    private readonly column: HTMLElement,
  ) {
    const on = (type: string, listener: (event: Event) => void) =>
      port.addEventListener(type, listener, { signal: this.#listening.signal, passive: true });
    const point = (target: EventTarget | null) => {
      const isInTail = target instanceof Element && target.closest(".tail");
      this.#pointedAt = isInTail
        ? (target.closest(".approval, .unheard .button") ?? this.#pointedAt)
        : undefined;
      if (this.#card() !== this.#held?.card) this.#measure();
    };
    on("pointerover", ({ target }) => point(target));
    on("pointerleave", () => point(null));
    on("focusin", () => this.#measure());
    const gesture = () => {
      this.#gestureEndsAt = performance.now() + gestureMs;
    };
    on("wheel", gesture);
    on("touchmove", gesture);
    on("keydown", (event) => {
      const isTyping = event.target instanceof Element && event.target.matches("input, select, textarea");
      if (event instanceof KeyboardEvent && scrollKeys.includes(event.key) && !isTyping) gesture();
    });
    on("scroll", () => {
      const wasOwn = this.#hasJustScrolled;
      this.#hasJustScrolled = false;
      if (port.scrollTop === this.#held?.scrollTop) return;
      if (wasOwn) this.keepStill(() => {});
      else this.#measure();
    });
    // The list resizes itself from a ResizeObserver, so the column's own observer hears of it a frame too late.
    const changes = new MutationObserver(() => {
      if (this.#hasJustScrolled || this.#hasBeenPushed()) this.keepStill(() => {});
      changes.takeRecords();
    });
    changes.observe(column, { subtree: true, childList: true, attributeFilter: ["style"] });
    this.#listening.signal.addEventListener("abort", () => changes.disconnect());
  }

  isHolding(): boolean {
    return this.#held !== undefined;
  }

  /** Undoes any movement of the card that is held, or calls `otherwise` if none is. */
  keepStill(otherwise: () => void): void {
    const { port, column } = this;
    const held = this.#held;
    const isStillHeld = held && held.card === this.#card();
    // The browser reports the reader's scroll and the hold's own as one, and only the gesture tells them apart.
    if (held && performance.now() < this.#gestureEndsAt) held.top -= port.scrollTop - held.scrollTop;
    column.style.paddingBlock = "";
    if (!isStillHeld) {
      otherwise();
      return this.#measure();
    }
    const wanted = port.scrollTop + held.card.getBoundingClientRect().top - held.top;
    const lacking = wanted + port.clientHeight - column.getBoundingClientRect().height;
    column.style.paddingBlock = `${Math.max(0, -wanted)}px ${wanted > 0 ? Math.max(0, Math.ceil(lacking)) : 0}px`;
    port.scrollTop = wanted;
    this.#hasJustScrolled ||= port.scrollTop !== held.scrollTop;
    held.scrollTop = port.scrollTop;
  }

  end(): void {
    this.#listening.abort();
  }

  /** True if the held card has moved within the column. A scroll alone is the reader's, and must not be undone. */
  #hasBeenPushed(): boolean {
    if (!this.#held?.card.isConnected) return false;
    const { card, top, scrollTop } = this.#held;
    return Math.abs(card.getBoundingClientRect().top + this.port.scrollTop - top - scrollTop) > 1;
  }

  #card(): Element | undefined {
    if (this.#pointedAt?.isConnected) return this.#pointedAt;
    const focused = this.port.querySelector(".approval :is(a, button, input, select, textarea):focus");
    return focused?.closest(".approval") ?? this.#withinReach();
  }

  /** A finger gives no warning, so on a touch screen a card is held for as long as any in sight can be decided. */
  #withinReach(): Element | undefined {
    if (!matchMedia("(hover: none)").matches) return undefined;
    const view = this.port.getBoundingClientRect();
    const open = [...this.port.querySelectorAll(".approval:has(footer button)")].find((card) => {
      const { top, bottom } = card.getBoundingClientRect();
      return top < view.bottom && bottom > view.top;
    });
    return open && (this.#held?.card.isConnected ? this.#held.card : open);
  }

  #measure(): void {
    const card = this.#card();
    this.#held = card && { card, top: card.getBoundingClientRect().top, scrollTop: this.port.scrollTop };
  }
}
