#!/usr/bin/env python3
"""An ACP agent that misbehaves on request, for the faults that real agents cannot be made to show.

The prompt's last block is the script, one directive per line; a prompt without any is answered with "ok":

    say TEXT      stream TEXT word by word; `\\n` is a line end
    think TEXT    stream a thought
    stream N      stream N fragments, 20 a second, each with its number and the monotonic clock's milliseconds
    gate NAME     wait until the file NAME exists in the session's folder, or until cancelled
    run COMMAND   ask for permission, then report a tool call with live output
    edit PATH     ask for permission to edit a file
    ask           ask a question with a field of every kind, and write the answer to `answer.json`
    context U S   report that U of S tokens are used
    todos         report a to-do list
    env           say the names of the environment's variables
    spawn         start a process that leaves this one's session, and say both process ids
    deaf          ignore cancellation from here on
    crash         exit in the middle of the turn
    fail CODE     answer with that JSON-RPC error
    limit NAME    unless the file NAME exists, make it and fail as a provider's rate limit does
    write PATH    add a line to a file, without asking

Every prompt is appended to `prompts.log` in the session's folder.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import queue
import subprocess
import sys
import threading
import time
import uuid
import zlib
from pathlib import Path
from typing import Any

Json = dict[str, Any]

USAGE = {"inputTokens": 1000, "cachedReadTokens": 200, "outputTokens": 50, "totalTokens": 1250}
OPTIONS = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]
FIELDS = {
    "a_place": {"type": "string", "title": "Where", "oneOf": [{"const": "eu", "title": "Europe"}, {"const": "us"}]},
    "b_checks": {"type": "array", "title": "Checks", "items": {"enum": ["lint", "test"]}},
    "c_copies": {"type": "integer", "title": "Copies"},
    "d_notify": {"type": "boolean", "title": "Notify"},
    "e_note": {"type": "string", "title": "Note"},
    "f_token": {"type": "string", "title": "Token", "format": "password"},
}
FORM = {"type": "object", "properties": FIELDS, "required": ["a_place"]}
ORPHAN = "import os, time\nif os.fork() == 0:\n os.setsid(); print(os.getpid(), flush=True); time.sleep(300)"


class Agent:
    def __init__(self, resumes: bool) -> None:
        self.resumes = resumes
        self.session = ""
        self.cancelled = threading.Event()
        self.deaf = False
        self.answers: queue.Queue[Json] = queue.Queue()
        self.ids = itertools.count(1)
        self.lock = threading.Lock()

    def send(self, **message: Any) -> None:
        with self.lock:
            print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    def update(self, kind: str, /, **fields: Any) -> None:
        self.send(
            method="session/update", params={"sessionId": self.session, "update": {"sessionUpdate": kind, **fields}}
        )

    def say(self, text: str, kind: str = "agent_message_chunk") -> None:
        for word in text.replace("\\n", "\n").split(" "):
            self.update(kind, content={"type": "text", "text": f"{word} "})

    def stream(self, count: int) -> None:
        """Hundreds of these run at once in the benchmark, so each fragment costs one sleep and one write."""
        update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "%d:%d "}}
        params = {"sessionId": self.session, "update": update}
        line = json.dumps({"jsonrpc": "2.0", "method": "session/update", "params": params}).encode() + b"\n"
        # Agents in one folder keep in step, so that their node wakes once for them all.
        start = (time.monotonic() * 20 // 1 + 1 + zlib.crc32(os.getcwdb()) / 2**32) / 20
        for number in range(count):
            time.sleep(max(0, start + number / 20 - time.monotonic()))
            os.write(1, line % (number, time.monotonic() * 1000))

    def use_tool(self, **call: Any) -> None:
        call_id = f"call-{next(self.ids)}"
        self.update("tool_call", toolCallId=call_id, status="pending", **call)
        params = {"sessionId": self.session, "toolCall": {"toolCallId": call_id}, "options": OPTIONS}
        self.send(id=call_id, method="session/request_permission", params=params)
        choice = self.answers.get()["outcome"].get("optionId", "cancelled")
        output = [{"type": "content", "content": {"type": "text", "text": f"answer: {choice}"}}]
        status = "completed" if choice == "allow_once" else "failed"
        self.update("tool_call_update", toolCallId=call_id, status=status, content=output)

    def play(self, verb: str, rest: str) -> None:
        if verb == "say":
            self.say(rest)
        elif verb == "think":
            self.say(rest, "agent_thought_chunk")
        elif verb == "stream":
            self.stream(int(rest))
        elif verb == "gate":
            while not Path(rest).exists() and not self.cancelled.wait(0.01):
                pass
        elif verb == "run":
            self.use_tool(kind="execute", title="Terminal", rawInput={"command": rest})
        elif verb == "edit":
            diff = {"type": "diff", "path": str(Path(rest).absolute()), "oldText": "old\n", "newText": "new\n"}
            self.use_tool(kind="edit", title="Edit", content=[diff])
        elif verb == "ask":
            form = {"sessionId": self.session, "mode": "form", "message": "How to deploy?", "requestedSchema": FORM}
            self.send(id=f"ask-{next(self.ids)}", method="elicitation/create", params=form)
            answer = self.answers.get()
            Path("answer.json").write_text(json.dumps(answer), encoding="utf-8")
            self.say(answer["action"])
        elif verb == "context":
            used, size = map(int, rest.split())
            self.update("usage_update", used=used, size=size)
        elif verb == "todos":
            self.update(
                "plan", entries=[{"content": "one", "status": "completed"}, {"content": "two", "status": "pending"}]
            )
        elif verb == "env":
            self.say(",".join(sorted(os.environ)))
        elif verb == "spawn":
            parent = subprocess.Popen([sys.executable, "-c", ORPHAN], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
            assert parent.stdout
            self.say(f"{os.getpid()} {int(parent.stdout.readline())} spawned")
        elif verb == "write":
            with Path(rest).open("a", encoding="utf-8") as file:
                file.write("line\n")
        elif verb == "deaf":
            self.deaf = True
        elif verb == "crash":
            print("out of cheese", file=sys.stderr, flush=True)
            os._exit(3)
        else:
            self.say("ok")

    def turn(self, request_id: int, texts: list[str]) -> None:
        with Path("prompts.log").open("a", encoding="utf-8") as log:
            log.write(json.dumps("".join(texts)) + "\n")
        for verb, _, rest in (line.partition(" ") for line in texts[-1].splitlines()):
            if verb == "fail":
                return self.send(id=request_id, error={"code": int(rest), "message": "scripted failure"})
            if verb == "limit" and not Path(rest).exists():
                Path(rest).touch()
                return self.send(id=request_id, error={"code": 429, "message": "Rate limit. Try again in 1s."})
            self.play(verb, rest)
            if self.cancelled.is_set():
                return self.send(id=request_id, result={"stopReason": "cancelled"})
        return self.send(id=request_id, result={"stopReason": "end_turn", "usage": USAGE})

    def handle(self, message: Json) -> None:
        method, params = message.get("method"), message.get("params", {})
        if method is None:
            self.answers.put(message["result"])
        elif method == "initialize":
            self.send(
                id=message["id"], result={"protocolVersion": 1, "agentCapabilities": {"loadSession": self.resumes}}
            )
        elif method in ("session/new", "session/load"):
            self.session = params.get("sessionId") or str(uuid.uuid4())
            if method == "session/load":
                self.say("replayed history")
            self.send(id=message["id"], result={"sessionId": self.session, "models": {"currentModelId": "fake-1"}})
        elif method == "session/prompt":
            self.cancelled.clear()
            texts = [block["text"] for block in params["prompt"]]
            threading.Thread(target=self.turn, args=(message["id"], texts), daemon=True).start()
        elif method == "session/cancel" and not self.deaf:
            self.cancelled.set()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--no-resume", action="store_true", help="do not offer session/load")
    agent = Agent(resumes=not parser.parse_args().no_resume)
    print("a banner that is not JSON", flush=True)
    for line in sys.stdin:
        agent.handle(json.loads(line))
    # Stay, as a stuck agent would: whoever started this process must end it.
    threading.Event().wait(300)


if __name__ == "__main__":
    main()
