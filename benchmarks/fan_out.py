"""The processor time to hand one message to every subscriber: our way, and through uvicorn's `send`.

Ours frames the message once, and writes it straight to each connection. The other wakes a task for each
subscriber, with no middleware between. Run it with `python -m benchmarks.fan_out`.
"""

import asyncio
import socket
import statistics
import time

import uvicorn
from websockets.asyncio.client import connect

from nervelane.service.api.websocket_protocol import EXTENSION, PromptWebSocket
from nervelane.service.app.server import loop_factory
from nervelane.service.runtime.audience import text_frame

MESSAGE, MESSAGES, HOP_S = b"x" * 500, 200, 0.01


async def main():
    subscribers = []

    async def app(scope, receive, send):
        await send({"type": "websocket.accept"})
        subscribers.append((scope["extensions"][EXTENSION], queue := asyncio.Queue()))
        while text := await queue.get():
            await send({"type": "websocket.send", "text": text})

    def ours():
        frame = text_frame(MESSAGE)
        for protocol, _ in subscribers:
            assert protocol.write_frame(frame)

    def through_send():
        text = MESSAGE.decode()
        for _, queue in subscribers:
            queue.put_nowait(text)

    async def timed_us(way, clients):
        await asyncio.sleep(HOP_S)
        started = time.thread_time()
        way()
        for _ in range(2):
            await asyncio.sleep(0)
        spent = time.thread_time() - started
        for client in clients:  # They read only now, so that their work isn't counted.
            client.transport.resume_reading()
            assert await client.recv(decode=False) == MESSAGE
            client.transport.pause_reading()
        return 1e6 * spent

    listening, clients = socket.create_server(("127.0.0.1", 0)), []
    options = {"ws_per_message_deflate": False, "ws_ping_interval": None, "lifespan": "off"}
    server = uvicorn.Server(uvicorn.Config(app, ws=PromptWebSocket, log_level="critical", **options))
    serving = asyncio.create_task(server.serve([listening]))
    print("subscribers   median µs: ours   through send")
    for count in (1, 90):
        while len(clients) < count:
            url = f"ws://127.0.0.1:{listening.getsockname()[1]}"
            clients.append(await connect(url, proxy=None, ping_interval=None))
            clients[-1].transport.pause_reading()
        pairs = [[await timed_us(way, clients) for way in (ours, through_send)] for _ in range(MESSAGES)]
        own, other = map(statistics.median, zip(*pairs, strict=True))
        print(f"{count:11}{own:18.0f}{other:15.0f}")
    for _, queue in subscribers:
        queue.put_nowait("")
    server.should_exit = True
    await serving


if __name__ == "__main__":
    with asyncio.Runner(loop_factory=loop_factory()) as runner:
        runner.run(main())
