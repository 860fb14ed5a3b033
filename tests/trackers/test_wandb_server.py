"""The real client, online, against a stand-in for the server that answers only what a resume depends on."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import etude
from etude.trackers import Wandb
from tests.support.running import command, tiny, write
from tests.support.tracking import EndsAt


class Server(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path != "/graphql" and not self.path.endswith("/file_stream"):
            return self.answer({})
        asked = json.loads(gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body)
        if self.path == "/graphql":
            return self.answer({"data": self.data(asked["query"], asked.get("variables") or {})})
        rows = asked.get("files", {}).get("wandb-history.jsonl", {}).get("content", [])
        self.server.runs[self.path.split("/")[-2]] += rows
        return self.answer({})

    def data(self, query, given):
        project = {"id": "1", "name": "etude", "entity": {"id": "1", "name": "me"}}
        if "upsertBucket" in query:
            self.server.runs.setdefault(given["name"], [])
            bucket = {
                "id": "1",
                "name": given["name"],
                "displayName": "a",
                "config": "{}",
                "project": project,
            }
            return {"upsertBucket": {"bucket": bucket}}
        if "createRunFiles" in query:
            return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": []}}
        if "RunResumeStatus" in query and (rows := self.server.runs.get(given["name"])):
            bucket = {
                "id": "1",
                "name": given["name"],
                "config": "{}",
                "wandbConfig": '{"t": 1}',
                "historyLineCount": len(rows),
                "eventsLineCount": 0,
                "logLineCount": 0,
                "historyTail": json.dumps(rows[-1:]),
                "eventsTail": "[]",
                "summaryMetrics": rows[-1],
            }
            return {"model": project | {"bucket": bucket}}
        return {"viewer": {"id": "1", "entity": "me", "username": "me"}}

    def answer(self, content):
        body = json.dumps(content).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def runs(monkeypatch):
    """The lines of history that the server holds, by the tracked run's id."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        server.runs = {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        monkeypatch.setenv("WANDB_MODE", "online")
        yield server.runs
        server.shutdown()


def test_a_resume_sends_exactly_the_rows_that_the_server_lacks(runs, caplog):
    with pytest.raises(KeyboardInterrupt):
        etude.learn(tiny(), callbacks=[Wandb(), EndsAt(768)])
    [history] = runs.values()
    assert [json.loads(line)["_step"] for line in history] == [256, 512, 768]

    del history[1:]  # as if a kill had come before they were uploaded
    etude.learn(tiny(), resume=True, callbacks=[Wandb()])
    [history] = runs.values()
    assert [json.loads(line)["_step"] for line in history] == [256, 512, 768, 1024]
    assert not [message for message in caplog.messages if "tracker" in message]


@pytest.mark.slow
def test_without_a_key_it_warns_and_trains(runs, monkeypatch):
    monkeypatch.delenv("WANDB_API_KEY")
    talk = command("learn", write(tiny(callbacks=["etude.trackers:Wandb"]))).stderr
    assert "The Wandb tracker failed" in talk and "login" in talk and not runs
