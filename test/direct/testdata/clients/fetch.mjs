// Usage: fetch.mjs URL...
import { fetchAll } from "./npm/package/fetch-all.mjs";

process.stdout.write(await fetchAll(process.env.TOKEN, process.argv.slice(2)));
