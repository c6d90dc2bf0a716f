import inspect
import re
from pathlib import Path

from toolkiln import kit

PAGE = (Path(__file__).parents[2] / "docs" / "kit.md").read_text(encoding="utf-8")


def test_the_page_gives_every_function_with_its_real_arguments():
    for name in set(kit.__all__) - {"KitResult", "fonts"}:
        documented = re.search(rf"\| `{name}\((.*?)\)`", PAGE)[1]
        real = [p for p in inspect.signature(getattr(kit, name)).parameters if p not in ("alpha", "labels")]
        assert re.findall(r"(?:^|, )(\w+)", documented) == real
