import type { Page } from "playwright-core";
import { openPage, type PageOptions } from "../support/browser.js";

/** What Chromium logs of a call that the server refused, or was not there to answer. */
export const refusedCalls = /Failed to load resource/;

export async function visit(rota, path: string, options?: PageOptions): Promise<Page> {
  const page = await openPage(options);
  await page.goto(rota.url + path);
  return page;
}

export const button = (page, name: string) => page.getByRole("button", { name, exact: true });
export const shown = (page, text: string | RegExp) => page.getByText(text).first().waitFor();
export const replies = (page: Page) => page.getByRole("article", { name: "Reply" });

export async function send(page: Page, text: string): Promise<void> {
  const field = page.getByLabel("Message to the agent");
  await field.fill(text);
  await field.press("Enter");
  await page.getByRole("article", { name: "Message" }).getByText(text).last().waitFor();
  // The message can appear before its call has returned, and until then the composer sends no other.
  await page.locator(".composer textarea:placeholder-shown").waitFor();
}

export async function signIn(page: Page, secret: string): Promise<void> {
  await page.getByLabel("API key or token").fill(secret);
  await button(page, "Sign in").click();
}
