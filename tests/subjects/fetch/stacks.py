"""Prints one line for each URL: its body, or `error`. The first argument chooses the library."""

import asyncio
import ssl
import sys


def by_http_client(url):
    import http.client

    scheme, _, host, path = url.split("/", 3)
    kind = http.client.HTTPSConnection if scheme == "https:" else http.client.HTTPConnection
    connection = kind(host)
    connection.request("GET", f"/{path}")
    return connection.getresponse().read().decode()


def by_aiohttp(url, resolver="ThreadedResolver"):
    import aiohttp

    async def get():
        connector = aiohttp.TCPConnector(resolver=getattr(aiohttp, resolver)())
        async with aiohttp.ClientSession(connector=connector) as session:
            return await (await session.get(url)).text()

    return asyncio.run(get())


def by_aiodns(url):
    return by_aiohttp(url, "AsyncResolver")


def by_urllib3(url):
    import urllib3

    return urllib3.PoolManager(retries=False).request("GET", url).data.decode()


def by_httplib2(url):
    import httplib2

    return httplib2.Http().request(url)[1].decode()


def by_httpx(url):
    import httpx

    return httpx.Client(transport=httpx.HTTPTransport()).get(url).text


def by_certifi(url):
    import certifi
    import httpx

    return httpx.get(url, verify=ssl.create_default_context(cafile=certifi.where())).text


def by_stripe(url):
    import stripe

    return stripe.new_default_http_client().request("get", url, {})[0].decode()


for url in sys.argv[2:]:
    try:
        print(globals()[f"by_{sys.argv[1]}"](url))
    except Exception as error:  # noqa: BLE001 Each library has errors of its own.
        print(repr(error), file=sys.stderr)
        print("error")
