// Sends the mutation that its first argument names with Apollo Client, and prints what came of it.
// With a second argument, it uses persisted queries.
import { createHash } from "node:crypto";
import { ApolloClient, HttpLink, InMemoryCache, gql } from "@apollo/client";
import { PersistedQueryLink } from "@apollo/client/link/persisted-queries";

const [field, isPersisted] = process.argv.slice(2);
const headers = { authorization: "Bearer " + process.env.GH_TOKEN };
let link = new HttpLink({ uri: "https://api.github.com/graphql", headers });
if (isPersisted) {
  const sha256 = (query) => createHash("sha256").update(query).digest("hex");
  link = new PersistedQueryLink({ sha256 }).concat(link);
}
const client = new ApolloClient({ link, cache: new InMemoryCache() });

try {
  await client.mutate({ mutation: gql(`mutation Change { ${field} { id } }`), fetchPolicy: "no-cache" });
  console.log("done");
} catch (error) {
  console.log(error.message, error.bodyText);
}
