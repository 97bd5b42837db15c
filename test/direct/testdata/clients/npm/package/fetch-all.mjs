// fetchAll fetches the URLs at once, and returns each one's page, or the line "failed".
export async function fetchAll(token, urls) {
  const headers = { Authorization: `Bearer ${token}` };
  const get = (url) => fetch(url, { headers }).then((reply) => reply.text(), () => "failed\n");
  return (await Promise.all(urls.map(get))).join("");
}
