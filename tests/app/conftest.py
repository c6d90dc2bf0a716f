import pytest

MEAN_IN_REGION = '''"""Mean of a column in one region."""


def run(df, value: str = "charges", region: str = "north"):
    return df.loc[df["region"] == region, value].mean()
'''


@pytest.fixture
def tool(kiln, people):
    """Promoted as `in_region`, and confirmed by its known answer."""
    question = "What is the mean of charges in the north region?"
    reply = kiln.generate(question, people, name="in_region", code=MEAN_IN_REGION, expected=4975.1875)
    assert (reply.status, reply.verification) == ("promoted", "confirmed")
    return kiln.inspect("in_region")


@pytest.fixture
def answer():
    def only_value(reply):
        (value,) = reply.result.values.values()
        return value

    return only_value
