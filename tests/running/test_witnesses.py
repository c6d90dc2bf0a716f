from toolkiln.cli.replies import print_reply
from toolkiln.running.text import reply_text
from toolkiln.tools.reply import Reply

OTHER = {"kind": "solution", "language": "sql", "by": "granite*2b*", "agreed": False}
WITNESSES = [
    {"kind": "expected", "by": "caller", "agreed": True},
    {"kind": "solution", "language": "pandas", "by": "caller", "agreed": True},
    OTHER,
    OTHER,
]
LINE = (
    "Witnesses: the expected answer agreed; a pandas solution by the caller agreed; "
    "a SQL solution by granite*2b* did not agree (2 times)"
)


def test_one_line_says_who_agreed(capsys):
    reply = Reply(status="promoted", verification="unconfirmed", witnesses=WITNESSES)
    assert LINE.replace("*", r"\*") + "." in reply_text(reply).splitlines()
    print_reply(reply)
    assert LINE in " ".join(capsys.readouterr().out.split())


def test_code_is_fenced_in_its_own_language():
    tool = "def run(db):\n    return db.sql('SELECT 1')"
    assert "```python\ndef run" in reply_text(Reply(status="rejected", code=tool))
    assert "```sql\nDROP" in reply_text(Reply(status="rejected", code="DROP TABLE df"))


def test_without_witnesses_there_is_no_line():
    assert "Witnesses" not in reply_text(Reply(status="promoted", verification="unconfirmed"))
