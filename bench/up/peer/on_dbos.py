"""The benchmark's events as DBOS workflows. It prints how many seconds they took.

    on_dbos.py MOCKS DATABASE_URL COUNT THREADS

All that can favour it does: its events come from a loop and not over HTTP, no queue is polled, and each
thread keeps a bare connection to the mocks.
"""

import http.client
import json
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

from dbos import DBOS, SetWorkflowID

mocks, database, count, threads = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
own = threading.local()


def post(path: str, body: object) -> bytes:
    if not hasattr(own, "connection"):
        own.connection = http.client.HTTPConnection(mocks)
    connection: http.client.HTTPConnection = own.connection
    connection.request("POST", path, json.dumps(body).encode(), {"content-type": "application/json"})
    return connection.getresponse().read()


@DBOS.step()
def ask(text: str) -> str:
    reply = post("/v1/chat/completions", {"model": "mock", "messages": [{"role": "user", "content": text}]})
    return str(json.loads(reply)["choices"][0]["message"]["content"])


@DBOS.step()
def write(number: int, label: str) -> None:
    post("/write", {"n": number, "label": label})


@DBOS.workflow()
def handle(number: int, text: str) -> None:
    write(number, ask(text))


def deliver(number: int) -> None:
    with SetWorkflowID(str(uuid.uuid4())):
        handle(number, uuid.uuid4().hex * 32)


DBOS(config={"name": "bench", "system_database_url": database, "log_level": "ERROR"})
DBOS.launch()
began = time.monotonic()
with ThreadPoolExecutor(threads) as pool:
    list(pool.map(deliver, range(count)))
print(time.monotonic() - began)
DBOS.destroy()
