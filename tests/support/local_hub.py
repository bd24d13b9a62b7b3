"""A Hugging Face hub on loopback that serves a tiny TIGER in the place of the pinned release."""

import hashlib
import json
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import safetensors.torch
import torch
from huggingface_hub import constants

from lipsplit.checkpoints import RELEASES
from lipsplit.models.separators.tiger import Tiger

THEIRS = {"out_channels": 8, "in_channels": 8, "num_blocks": 1, "upsampling_depth": 3, "win": 640, "stride": 320}


class Handler(BaseHTTPRequestHandler):
    """As the hub does, it redirects the weights to a store. The server's `fault` spoils them."""

    def do_GET(self):
        hub, name = self.server, self.path.rpartition("/")[2]
        hub.requests.append(self.path)
        if hub.fault == "silent":
            hub.closing.wait()
        elif hub.fault in (403, 503):
            self.send_error(hub.fault)
        elif name == "model.safetensors" and "/resolve/" in self.path:
            self.send_response(302)
            self.send_header("Location", f"/store/{name}")
            self.end_headers()
        else:
            self.send_file(hub.files[name], hub.fault if name == "model.safetensors" else None)

    def send_file(self, content, fault):
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        spoilt = {"cut": content[:1000], "stalled": content[:1000], "wrong": content[:-4] + b"\1\1\1\1"}
        self.wfile.write(spoilt.get(fault, content))
        if fault == "stalled":
            self.server.closing.wait()

    def log_message(self, *_):
        pass


@contextmanager
def local_hub(monkeypatch, cache):
    torch.manual_seed(0)
    hub = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    hub.requests, hub.fault, hub.closing = [], None, threading.Event()
    hub.files = {
        "model.safetensors": safetensors.torch.save(Tiger(8, 8, repeats=1, depth=3, hop=320).state_dict()),
        "config.json": json.dumps(THEIRS | {"sample_rate": 16_000}).encode(),
    }
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in hub.files.items()}
    monkeypatch.setitem(RELEASES, "tiger", replace(RELEASES["tiger"], digests=digests))
    endpoint = f"http://127.0.0.1:{hub.server_port}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield hub
    finally:
        hub.closing.set()
        hub.shutdown()
        hub.server_close()
