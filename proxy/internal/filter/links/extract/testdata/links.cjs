// Reads an address and pages as JSON, and writes the links and the text of each.
const { parse } = require("parse5");
const { address, pages } = JSON.parse(require("fs").readFileSync(0, "utf8"));

function collect(node, inTemplate, found) {
  const href = node.attrs?.find((a) => a.name === "href" && !a.prefix)?.value;
  if (href !== undefined && ["a", "area", "link"].includes(node.tagName)) {
    found.hrefs.push(href);
  }
  if (["iframe", "embed"].includes(node.tagName)) {
    found.hrefs.push(node.attrs.find((a) => a.name === "src")?.value ?? "");
  }
  if (node.nodeName === "#text" && !["script", "style"].includes(node.parentNode.tagName)) {
    found.texts.push(node.value);
  }
  if (node.tagName === "base" && node.namespaceURI.endsWith("xhtml") && !inTemplate) {
    found.base ??= href;
  }
  for (const child of (node.content ?? node).childNodes ?? []) {
    collect(child, inTemplate || node.content !== undefined, found);
  }
}

function linksOf(page) {
  const found = { hrefs: [], texts: [] };
  collect(parse(page, { scriptingEnabled: false }), false, found);
  const base = URL.parse(found.base ?? "", address) ?? address;
  const urls = found.hrefs
    .filter((href) => href !== "" && !href.startsWith("#"))
    .map((href) => URL.parse(href, base))
    .filter((url) => url && /^https?:$/.test(url.protocol) && !url.username && !url.password)
    .map((url) => {
      url.protocol = "https:";
      const host = url.hostname.replace(/\.$/, "") + (url.port && ":" + url.port);
      return "https://" + host + url.pathname + url.search;
    });
  return { urls, texts: found.texts };
}

console.log(JSON.stringify(pages.map(linksOf)));
