"""No output costs the user a file, and none is taken for data."""

import json
import os
import shutil
import stat

import pytest
from pyarrow import parquet, table

from tests.batch.test_combined import WHOLE, read
from tests.cli.running import toolkiln
from toolkiln.batch.files import file_names
from toolkiln.errors import CancelledError, InputError
from toolkiln.tools.cancel import Cancel

pytestmark = pytest.mark.usefixtures("shared_with_commands")
FURTHER = "import pandas as pd\ndef run(df, other: pd.DataFrame):\n    return len(df) + len(other)\n"


@pytest.fixture(params=[".csv", ".parquet"])
def earlier(request, shops, promote, run_many):
    """A combined table, in the folder of its two inputs."""
    folder = shops(2)[0].parent
    run_many(promote(), folder, out=(path := folder / f"res{request.param}"))
    return path


def test_an_earlier_output_that_is_an_input_is_never_replaced(earlier, promote, run_many, tmp_path):
    folder, before = earlier.parent, earlier.read_bytes()
    (link := tmp_path / f"link{earlier.suffix}").symlink_to(earlier)
    (hard := tmp_path / f"hard{earlier.suffix}").hardlink_to(earlier)
    shop, further = folder / "shop000.csv", promote(FURTHER, "further")

    for overwrite in (False, True):
        for named, out in [(earlier, earlier), (link, earlier), (earlier, link), (hard, earlier)]:
            for files in ([named, shop], [folder, named], [named, folder]):
                with pytest.raises(InputError, match="one of the inputs"):
                    run_many("total", files, out=out, overwrite=overwrite)
            with pytest.raises(InputError, match="one of the inputs"):
                run_many(further, folder, tables={"other": named}, out=out, overwrite=overwrite)
        with pytest.raises(InputError, match="one of the inputs"):
            run_many("total", folder / "*.csv", out=shop, overwrite=overwrite)

    assert earlier.read_bytes() == before


def test_a_run_that_fails_or_is_stopped_keeps_the_good_output(earlier, kiln, tmp_path):
    before, cancel = earlier.read_bytes(), Cancel()
    (bad := tmp_path / "bad.csv").write_text("other\n1\n")

    ran = toolkiln("run", "total", bad, "--out", earlier, "--overwrite")
    with pytest.raises(CancelledError):
        kiln.run_many(
            "total", earlier.parent, out=earlier, cancel=cancel, on_file=lambda *_: cancel.request()
        )

    assert ran.code == 1 and "left as it was" in " ".join(ran.err.split())
    assert earlier.read_bytes() == before and not list(earlier.parent.glob(".*"))
    assert read(tmp_path / kiln.run_many("total", bad, out=tmp_path / "new.csv").out)[0]["error"]


def test_a_file_that_appears_during_the_run_is_kept(kiln, shops, promote, tmp_path):
    out = tmp_path / "all.csv"
    with pytest.raises(InputError, match="exists"):
        kiln.run_many(promote(), shops(1), out=out, on_file=lambda *_: out.write_text("mine"))

    assert out.read_text() == "mine" and not list(tmp_path.glob(".*"))


def test_a_replaced_output_keeps_its_mode(earlier, run_many):
    for mode in (0o600, 0o664):
        earlier.chmod(mode)
        os.utime(earlier, (0, 0))
        run_many("total", earlier.parent, {"column": "units"}, out=earlier)

        assert stat.S_IMODE(earlier.stat().st_mode) == mode and earlier.stat().st_mtime > 0
        assert int(read(earlier)[0]["total"]) == 5


def test_an_export_keeps_mode_and_link_and_spares_the_stored_tools(kiln, promote, tmp_path):
    promote()
    (target := tmp_path / "tools.json").write_text("old")
    (link := tmp_path / "link.json").symlink_to(target)
    for path in (target, kiln.settings.registry_listing):
        path.chmod(0o640)

    kiln.export_tools(path=link, overwrite=True)
    promote(WHOLE, "whole")

    assert link.is_symlink() and json.loads(target.read_text())["tools"]
    assert {stat.S_IMODE(path.stat().st_mode) for path in (target, kiln.settings.registry_listing)} == {0o640}
    with pytest.raises(InputError, match="stored tools"):
        kiln.export_tools(path=kiln.settings.active_dir / "total.json", overwrite=True)


def test_earlier_outputs_are_left_out_and_named_unless_asked_for(earlier, promote, run_many):
    folder = earlier.parent
    copy = shutil.copy(earlier, folder / f"january{earlier.suffix}")
    (lines := folder / "lines.jsonl").write_text(toolkiln("run", "total", folder, "--json").out)

    for files in (folder, folder / "*"):
        report, _ = run_many("total", files)
        assert (report.total, report.failed) == (2, 0)
        assert report.earlier_outputs == [str(copy), str(lines), str(earlier)]
        assert str(copy) in report.headline
    assert run_many(promote(WHOLE, "whole"), [folder, earlier])[0].succeeded == 3
    with pytest.raises(InputError, match="name each file"):
        file_names(folder / "res.*")


def test_data_that_resembles_an_output_is_data(promote, run_many, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    (log := folder / "a.csv").write_bytes(b"source_file,amount,warnings,error\r\nmain.c,4,2,0\r\n")
    parquet.write_table(table({"source_file": ["toolkiln.batch"], "amount": [1]}), folder / "b.parquet")
    (folder / "c.jsonl").write_text('{"status": "ok", "tool": "saw", "amount": 1}\n')

    assert len(file_names(folder).names) == 3
    for out in (log, folder / "b.parquet"):
        with pytest.raises(InputError, match="exists"):
            run_many(promote(), folder / "c.jsonl", out=out)
