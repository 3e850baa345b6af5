"""Sixteen clients teach the inbox while it is killed again and again."""

import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException

from tests.service.events import events, lines
from tests.service.test_kills import KILLS
from tests.support.cli import Service
from tests.support.programs import wait_until

CLIENTS = 16
JSON = {"Content-Type": "application/json"}


class Clients:
    """Each sends its requests until they are answered, to whichever trainer is running."""

    def __init__(self):
        self.trainer, self.stop = None, threading.Event()
        self.answers, self.labels, self.unanswered = {}, {}, 0

    def post(self, route, body):
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            trainer = self.trainer
            try:
                status, text = trainer.request(route, json.dumps(body).encode(), JSON)
            except HTTPException:  # the kill cut the answer short
                status = None
            if status == 200:
                return json.loads(text)
            assert status in (None, 429, 503), text
            self.unanswered += 1
            wait_until(lambda: self.trainer is not trainer or trainer.process.poll() is None)  # noqa: B023
        raise TimeoutError

    def teach(self, client):
        rng, pool, sent = random.Random(client), events(50, seed=client), 0
        while not self.stop.is_set():
            chosen = rng.sample(pool, rng.choice([1, 1, 5]))
            batch = [event | {"id": f"{client}-{sent + i}"} for i, event in enumerate(chosen)]
            sent += len(batch)
            is_inline = rng.random() < 0.3
            labels = {event["id"]: event["y"] for event in batch}
            posted = [{k: v for k, v in e.items() if is_inline or k != "y"} for e in batch]
            self.answers.update({answer["id"]: answer for answer in self.post("/events", posted)})
            if not is_inline:
                self.post("/labels", [{"id": key, "label": y} for key, y in labels.items()])
            self.labels.update(labels)


def test_every_answered_event_and_label_is_counted_once_and_scored_as_answered(tmp_path):
    rng, clients, predictions = random.Random(0), Clients(), tmp_path / "predictions"
    command = ["learn", "--inbox", "--label", "y", "--ignore", "t", "--scale", "--quiet"]
    command += ["--state", tmp_path / "state", "--checkpoint-every", "0.05s"]
    command += ["--predictions", predictions, "--summary", "-"]
    with ThreadPoolExecutor(CLIENTS) as pool:
        try:
            for turn in range(KILLS + 1):
                with Service(*command) as trainer:
                    trainer.wait_for("source_up", 1)
                    clients.trainer, before = trainer, len(clients.labels)
                    if turn == 0:
                        work = [pool.submit(clients.teach, client) for client in range(CLIENTS)]
                    wait_until(lambda: len(clients.labels) > before)  # noqa: B023
                    time.sleep(rng.uniform(0, 0.1))
                    if turn == KILLS:
                        clients.stop.set()
                        [client.result() for client in work]
                        assert trainer.stop() == 0
                        summary = json.loads(trainer.stdout)
        finally:
            clients.stop.set()
    answers, labels = clients.answers, clients.labels
    assert clients.unanswered >= KILLS
    assert summary["events"] == summary["labelled"] == len(answers) == len(labels)
    assert summary["mistakes"] == sum(answers[key]["prediction"] != y for key, y in labels.items())
    written = lines(predictions)
    assert {line["id"] for line in written} == answers.keys()
    for line in written:  # a line that a replay wrote again is the same line
        assert line["probabilities"] == answers[line["id"]]["probabilities"]
