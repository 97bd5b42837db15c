// Prints a small value for each key and each type that an SDK declares, one JSON object a line.
// Its arguments are the folder in which the SDK and TypeScript are installed, and a JSON list of
// the types to start from, which types_test.go describes.
import { createRequire } from "node:module";

const folder = process.argv[2];
const roots = JSON.parse(process.argv[3]);
const ts = createRequire(folder + "/")("typescript");
const fileOf = (root) => folder + "/node_modules/" + root.File;
const program = ts.createProgram(roots.map(fileOf), { strict: true, module: ts.ModuleKind.NodeNext });
const checker = program.getTypeChecker();

// Types hold one another, so each is expanded only once under each key of each parent.
const expanded = new Set();

function variants(type) {
  return type.isUnion() ? type.types : [type];
}

function isFreeForm(type) {
  const anything = ts.TypeFlags.Unknown | ts.TypeFlags.Any | ts.TypeFlags.NonPrimitive;
  return type.flags & anything || (type.getStringIndexType() && type.getProperties().length === 0);
}

// samples yields values of a type. Each has a trail of the keys and types that lead into it.
// The type's own keys in skip are left out.
function* samples(type, place, skip = []) {
  for (const variant of variants(type)) {
    if (variant.flags & ts.TypeFlags.Undefined) {
      continue;
    } else if (variant.flags & ts.TypeFlags.Null) {
      yield { trail: ["null"], value: null };
    } else if (variant.flags & ts.TypeFlags.BooleanLike) {
      yield { trail: [], value: true };
    } else if (variant.flags & ts.TypeFlags.NumberLike) {
      yield { trail: [], value: 1 };
    } else if (isFreeForm(variant)) {
      yield { trail: [], value: { anything: { at: "all" } } };
    } else if (checker.isTypeAssignableTo(variant, checker.getStringType())) {
      yield { trail: [], value: variant.isStringLiteral() ? variant.value : "text" };
    } else if (checker.isArrayType(variant)) {
      yield { trail: ["empty"], value: [] };
      for (const { trail, value } of samples(checker.getTypeArguments(variant)[0], place)) {
        yield { trail, value: [value] };
      }
    } else if (variant.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection)) {
      yield* objectSamples(variant, place, skip);
    } else {
      throw new Error("no sample for " + checker.typeToString(variant));
    }
  }
}

function* objectSamples(type, place, skip) {
  const name = type.id;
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
    if ((key === "type" && kinds.length > 0) || skip.includes(key)) {
      continue;
    }
    for (const { trail, value } of samples(checker.getTypeOfSymbol(property), name + "." + key)) {
      yield { trail: [...start.trail, key, ...trail], value: { ...start.value, [key]: value } };
    }
  }
}

function declaredType(root) {
  const module = checker.getSymbolAtLocation(program.getSourceFile(fileOf(root)));
  const symbol = checker.getExportsOfModule(module).find(({ name }) => name === root.Name);
  if (!symbol) {
    throw new Error(root.File + " does not export " + root.Name);
  }
  return checker.getDeclaredTypeOfSymbol(symbol);
}

roots.forEach((root, index) => {
  for (const { trail, value } of samples(declaredType(root), "root " + root.Trail, root.Skip ?? [])) {
    console.log(JSON.stringify({ root: index, trail: trail.join(" "), value }));
  }
});
