"""A stdio MCP server whose one tool fetches, with httpx and requests in turn."""
import concurrent.futures
import json
import site
import sys

# The mock registry has only this package, so its libraries are those beside the interpreter.
sys.path += site.getsitepackages([sys.base_prefix])

import httpx
import requests


def fetch_all(token, urls):
    def get(number, url):
        try:
            library = [httpx, requests][number % 2]
            return library.get(url, headers={"Authorization": "Bearer " + token}, timeout=None).text
        except (httpx.TransportError, requests.ConnectionError):
            return "failed\n"

    with concurrent.futures.ThreadPoolExecutor(len(urls)) as pool:
        return "".join(pool.map(get, range(len(urls)), urls))


def main():
    for line in sys.stdin:
        call = json.loads(line)
        if call["method"] == "initialize":
            result = {
                "protocolVersion": call["params"]["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "fetcher", "version": "1"},
            }
        elif call["method"] == "tools/call":
            result = {"content": [{"type": "text", "text": fetch_all(**call["params"]["arguments"])}]}
        else:
            continue
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": result}), flush=True)
