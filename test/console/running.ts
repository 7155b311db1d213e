import { button } from "./visit.js";

export const rowsOf = (page, table) => page.getByRole("table", { name: table }).locator("tbody tr");
export const textsOf = async (rows) =>
  (await rows.allInnerTexts()).map((text) => text.replace(/\s+/g, " ").trim());
export const told = (page, text) => page.getByRole("status").getByText(text).waitFor();
export const confirm = (page, verb) => button(page.getByRole("dialog"), verb).click();

/** Lets the next call of an RPC reach the server, and breaks the connection before its answer. */
export const loseAnswer = (page, rpc) =>
  page.route(
    `**/${rpc}`,
    async (route) => {
      await route.fetch();
      await route.abort("connectionreset");
    },
    { times: 1 },
  );

/** Reads the secret that is shown once, and closes its dialog. */
export async function takeSecret(page) {
  const secret = await page.locator(".secret").innerText();
  await button(page, "I have saved it").click();
  return secret;
}
