"""A long way to a loopback port: every byte arrives late, at full speed."""

import asyncio
import contextlib
import multiprocessing
import socket


@contextlib.contextmanager
def delayed(endpoint, round_trip_seconds):
    """Yields a `host:port` that leads to `endpoint`. The relay has a process of its own."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        arguments = listener, int(endpoint.rpartition(":")[2]), round_trip_seconds / 2
        relay = multiprocessing.get_context("spawn").Process(target=_run, args=arguments, daemon=True)
        relay.start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}"
        finally:
            relay.kill()
            relay.join()


def _run(listener, port, delay):
    async def connect(from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", port, limit=2**22)
        await asyncio.gather(_carry(from_client, to_server, delay), _carry(from_server, to_client, delay))

    async def serve():
        await (await asyncio.start_server(connect, sock=listener, limit=2**22)).serve_forever()

    asyncio.run(serve())


async def _carry(source, sink, delay):
    clock, in_flight = asyncio.get_running_loop().time, asyncio.Queue()

    async def deliver():
        while (packet := await in_flight.get())[1]:
            await asyncio.sleep(packet[0] - clock())
            sink.write(packet[1])
            await sink.drain()

    delivering = asyncio.create_task(deliver())
    with contextlib.suppress(ConnectionError):
        while data := await source.read(2**22):
            in_flight.put_nowait((clock() + delay, data))
    in_flight.put_nowait((0, b""))
    with contextlib.suppress(ConnectionError):
        await delivering
    sink.close()
