import json
import time

import psutil

from toolkiln.llm.protocol import Prompt


def asking(text="Mean age?", role="coding", **options):
    return Prompt(role, [{"role": "user", "content": text}], **options)


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


class Said(list):
    __call__ = list.append

    def detail(self, text):
        pass


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def manifest(folder, name):
    return json.loads((folder.models / "manifests" / name).read_text())
