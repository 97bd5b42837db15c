"""Usage: aiohttp-fetch.py URL..."""
import asyncio
import os
import sys

import aiohttp


async def get(session, url):
    try:
        async with session.get(url) as reply:
            return await reply.text()
    except aiohttp.ClientError:
        return "failed\n"


async def main():
    async with aiohttp.ClientSession(headers={"Authorization": "Bearer " + os.environ["TOKEN"]}) as session:
        print(*await asyncio.gather(*(get(session, url) for url in sys.argv[1:])), sep="", end="")


asyncio.run(main())
