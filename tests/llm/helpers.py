import time

from toolkiln.llm.protocol import Prompt


def asking(text="Mean age?", role="coding", **options):
    return Prompt(role, [{"role": "user", "content": text}], **options)


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
