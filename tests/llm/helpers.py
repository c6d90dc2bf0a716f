import time

from toolkiln.llm import Prompt


def asking(text="Mean age?", role="coding", prefill=None, **options):
    messages = [{"role": "user", "content": text}]
    if prefill:
        messages.append({"role": "assistant", "content": prefill})
    return Prompt(role, messages, **options)


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
