"""Stands in front of a gRPC server on loopback: relay.py PORT SERVER_PORT [CERTIFICATE KEY]"""

import asyncio
import ssl
import sys


async def copy(reader, writer):
    while data := await reader.read(1 << 16):
        writer.write(data)
        await writer.drain()
    writer.close()


async def relay(reader, writer):
    back_reader, back_writer = await asyncio.open_connection("127.0.0.1", int(sys.argv[2]))
    await asyncio.gather(copy(reader, back_writer), copy(back_reader, writer))


async def main():
    context = None
    if sys.argv[3:]:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*sys.argv[3:])
        context.set_alpn_protocols(["h2"])
    server = await asyncio.start_server(relay, "127.0.0.1", int(sys.argv[1]), ssl=context)
    print("listening", flush=True)
    await server.serve_forever()


asyncio.run(main())
