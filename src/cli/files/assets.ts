import { basename } from "node:path";
import type { Command } from "commander";
import { AssetSchema } from "../../client/index.js";
import { nonEmpty } from "../common/arguments.js";
import { clientCommand, connect, deadline } from "../common/connect.js";
import { collect, listCommand } from "../common/listing.js";
import { bytesOf, outputHelp, saveFile } from "../io/save-file.js";
import { localFile, sendFile, standardInput } from "../io/send-file.js";
import { describeSize } from "../output/describe.js";
import { printDone, printList, printRecord, timeOf, type View } from "../output/print.js";
import { visible } from "../output/printable.js";

const view: View<typeof AssetSchema> = {
  schema: AssetSchema,
  plural: "assets",
  row: (asset) => ({
    sha256: asset.sha256,
    size: describeSize(asset.sizeBytes),
    stored: timeOf(asset.createTime),
    name: visible(asset.name),
  }),
  fields: (asset) => ({ ...view.row(asset), type: asset.contentType }),
};

export function addAssets(program: Command): void {
  const assets = clientCommand(program, "assets", "keep files for sessions to start with");

  listCommand(assets, "list assets, by hash").action(async ({ limit }: { limit?: number }) => {
    const { rota, json } = connect(assets);
    printList(view, await collect("assets", (page) => rota.library.listAssets(page, deadline), limit), json);
  });

  assets
    .command("put <file>")
    .description("upload an asset; - stands for standard input")
    .option("--name <text>", "a name for people to read (default: the file's)", nonEmpty)
    .option("--content-type <type>", "the asset's media type (default: by the name's extension)", nonEmpty)
    .action(async (file: string, { name, contentType }: { name?: string; contentType?: string }) => {
      const connection = connect(assets);
      const local = file === "-" ? standardInput() : await localFile(file);
      const ownName = file === "-" ? "" : basename(file);
      const { asset } = await sendFile(connection, local, {
        asset: true,
        path: name ?? ownName,
        contentType,
      });
      printRecord(view, asset, connection.json);
    });

  assets
    .command("get <sha256>")
    .description("download an asset, and check its hash")
    .option("-o, --output <file>", outputHelp, nonEmpty)
    .action(async (sha256: string, { output }: { output?: string }) => {
      const { rota } = connect(assets);
      const { asset } = await rota.library.getAsset({ sha256 }, deadline);
      // The asset's name is untrusted, so the hash names the local file.
      await saveFile(sha256, output, async () => ({
        ...asset,
        content: bytesOf(rota.library.readAsset({ sha256 })),
      }));
    });

  assets
    .command("delete <sha256>")
    .description("remove an asset; sessions that have it keep it")
    .action(async (sha256: string) => {
      const { rota, json } = connect(assets);
      await rota.library.deleteAsset({ sha256 }, deadline);
      printDone(`Deleted asset ${sha256}.`, json);
    });
}
