import json
import os
import subprocess

import pytest

COMMAND = os.environ.get("INSTALLED_TOOLKILN")
ANOVA = 'def run(df):\n    return kit.anova(df, value="alcohol", group="cultivar", posthoc="tukey")'


@pytest.mark.slow
@pytest.mark.skipif(not COMMAND, reason="needs a copy installed outside the checkout: make test-wheel")
def test_an_installed_copy_runs_the_demo_over_mcp(ollama, tmp_path):
    def toolkiln(*arguments):
        done = subprocess.run(
            [COMMAND, *arguments], cwd=tmp_path, capture_output=True, text=True, timeout=240
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    ollama.script(ANOVA)
    assert "135.07" in toolkiln("demo")
    assert json.loads(toolkiln("list", "--json"))["total"] == 1
