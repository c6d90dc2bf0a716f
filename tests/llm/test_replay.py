from tests.llm.helpers import asking
from toolkiln.llm.replay import ReplayingModel


def test_a_prompt_is_paid_for_once_per_model(model_with, ollama, tmp_path):
    ollama.models = ["a", "b"]
    ollama.script("first", "second", "third")

    def completed(name, **options):
        return ReplayingModel(model_with(models={"coding": name}), tmp_path / "r").complete(asking(**options))

    first = completed("a")
    assert completed("a") == first
    assert [completed("a", seed=1).text, completed("b").text] == ["second", "third"]


def test_a_damaged_entry_is_made_again(model_with, ollama, tmp_path):
    ollama.script("first", "second")
    model = ReplayingModel(model_with(), tmp_path)
    model.complete(asking())
    next(tmp_path.glob("*.json")).write_text("{")
    assert model.complete(asking()).text == "second"
