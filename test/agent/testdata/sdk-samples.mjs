// Prints a small request body for each key and each type that Anthropic's SDK declares, one
// JSON object a line. Its argument is the folder in which the SDK and TypeScript are installed.
import { createRequire } from "node:module";

const folder = process.argv[2];
const ts = createRequire(folder + "/")("typescript");
const resources = folder + "/node_modules/@anthropic-ai/sdk/resources";
const files = [resources + "/messages/messages.d.ts", resources + "/beta/messages/messages.d.ts"];
const program = ts.createProgram(files, { strict: true, module: ts.ModuleKind.NodeNext });
const checker = program.getTypeChecker();

// The SDK sends these parameters as headers.
const headers = ["betas", "user_profile_id", "workspace_id"];

// Types hold one another, so each is expanded only once under each key of each parent.
const expanded = new Set();

function variants(type) {
  return type.isUnion() ? type.types : [type];
}

function isFreeForm(type) {
  return type.flags & ts.TypeFlags.Unknown || (type.getStringIndexType() && type.getProperties().length === 0);
}

// samples yields values of a type. Each has a trail of the keys and types that lead into it.
function* samples(type, place) {
  for (const variant of variants(type)) {
    if (variant.flags & ts.TypeFlags.Undefined) {
      continue;
    } else if (variant.flags & ts.TypeFlags.Null) {
      yield { trail: ["null"], value: null };
    } else if (variant.flags & ts.TypeFlags.BooleanLike) {
      yield { trail: [], value: true };
    } else if (variant.flags & ts.TypeFlags.NumberLike) {
      yield { trail: [], value: 1 };
    } else if (checker.isTypeAssignableTo(variant, checker.getStringType())) {
      yield { trail: [], value: variant.isStringLiteral() ? variant.value : "text" };
    } else if (checker.isArrayType(variant)) {
      yield { trail: ["empty"], value: [] };
      for (const { trail, value } of samples(checker.getTypeArguments(variant)[0], place)) {
        yield { trail, value: [value] };
      }
    } else if (isFreeForm(variant)) {
      yield { trail: [], value: { anything: { at: "all" } } };
    } else if (variant.flags & ts.TypeFlags.Object) {
      yield* objectSamples(variant, place);
    } else {
      throw new Error("no sample for " + checker.typeToString(variant));
    }
  }
}

function* objectSamples(type, place) {
  const name = checker.getFullyQualifiedName(type.symbol);
  if (expanded.has(place + " " + name)) {
    return;
  }
  expanded.add(place + " " + name);

  const tag = type.getProperty("type");
  const kinds = tag ? variants(checker.getTypeOfSymbol(tag)).filter((t) => t.isStringLiteral()) : [];
  const starts = kinds.map(({ value }) => ({ trail: ["type=" + value], value: { type: value } }));
  yield* starts;

  const start = starts[0] ?? { trail: [], value: {} };
  for (const property of type.getProperties()) {
    const key = property.name;
    if ((key === "type" && kinds.length > 0) || (place === "call" && headers.includes(key))) {
      continue;
    }
    for (const { trail, value } of samples(checker.getTypeOfSymbol(property), name + "." + key)) {
      yield { trail: [...start.trail, key, ...trail], value: { ...start.value, [key]: value } };
    }
  }
}

function print(trail, body) {
  console.log(JSON.stringify({ trail: trail.join(" "), body }));
}

for (const file of files) {
  for (const symbol of checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)))) {
    const type = checker.getDeclaredTypeOfSymbol(symbol);
    if (["MessageCreateParamsBase", "MessageCountTokensParams"].includes(symbol.name)) {
      for (const { trail, value } of samples(type, "call")) {
        print(trail, value);
      }
    }
    // A program sends a reply's blocks back as they came.
    if (["ContentBlock", "BetaContentBlock"].includes(symbol.name)) {
      for (const { trail, value } of samples(type, "reply")) {
        print(["messages", "content", ...trail], { messages: [{ content: [value] }] });
      }
    }
  }
}
