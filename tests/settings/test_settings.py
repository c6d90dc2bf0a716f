import os

import pytest

from toolkiln.errors import SettingsError
from toolkiln.settings import Settings, load_settings


def test_the_defaults_keep_everything_under_the_home(home):
    settings = load_settings()
    assert (settings.validation.max_repair_attempts, settings.validation.confirm) == (5, True)
    assert (settings.sandbox.timeout_seconds, settings.sandbox.memory_limit_mb) == (300, 2048)
    for path in (settings.draft_dir, settings.active_dir, settings.registry_listing, settings.log_file):
        assert path.is_relative_to(home)
    assert not settings.cache_dir.is_relative_to(home)
    assert list(home.iterdir()) == []


def test_each_source_overrides_the_one_before(home, monkeypatch):
    (home / "sandbox_policy.yaml").write_text("timeout_seconds: 1\nblocked_imports: [scipy]")
    assert load_settings().sandbox.timeout_seconds == 1
    (home / "config.yaml").write_text("sandbox:\n  timeout_seconds: 2")
    assert load_settings().sandbox.timeout_seconds == 2
    monkeypatch.setenv("TOOLKILN_SANDBOX__TIMEOUT_SECONDS", "3")
    assert load_settings().sandbox.timeout_seconds == 3
    sandbox = load_settings(overrides={"sandbox.timeout_seconds": 4}).sandbox
    assert (sandbox.timeout_seconds, sandbox.blocked_imports) == (4, ["scipy"])


def test_relative_paths_follow_the_config_not_the_working_directory(tmp_path, home, monkeypatch):
    (tmp_path / "own.yaml").write_text("paths: {active_dir: tools}\ndata: {roots: [tables]}")
    monkeypatch.setenv("TOOLKILN_CONFIG", str(tmp_path / "own.yaml"))
    monkeypatch.setenv("TOOLKILN_CACHE_DIR", "cache")
    monkeypatch.chdir(home)
    settings = load_settings()
    assert [settings.active_dir, *settings.data.roots, settings.cache_dir] == [
        tmp_path / name for name in ("tools", "tables", "cache")
    ]


def test_variables_give_lists_and_nested_keys(home, monkeypatch):
    monkeypatch.setenv("TOOLKILN_DATA__ROOTS", os.pathsep.join(["a,b", "c"]))
    monkeypatch.setenv("TOOLKILN_SANDBOX__BLOCKED_IMPORTS", "scipy, sklearn")
    monkeypatch.setenv("TOOLKILN_SANDBOX__ALLOWED_LIBRARIES", '["pandas"]')
    monkeypatch.setenv("TOOLKILN_LLM__MODELS__CODING", "qwen2.5-coder:7b")
    monkeypatch.setenv("TOOLKILN_LLM__BASE_URL", "box:11434/")
    settings = load_settings()
    assert settings.data.roots == [home / "a,b", home / "c"]
    assert (settings.sandbox.blocked_imports, settings.sandbox.allowed_libraries) == (
        ["scipy", "sklearn"],
        ["pandas"],
    )
    assert (settings.llm.models.coding, settings.llm.base_url) == ("qwen2.5-coder:7b", "http://box:11434")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("sandbox: {timeout_second: 5}", "Did you mean 'sandbox.timeout_seconds'"),
        ("llm: {models: big}", "is a section.*llm.models.coding"),
        ("sandbox: {timeout_seconds: -1}", r"sandbox.timeout_seconds \(from .*config.yaml\)"),
        ("llm: {temperature: .nan}", "llm.temperature"),
        ("llm: {base_url: 'ftp://ada:s3cret@box'}", "llm.base_url.*such as http://"),
        ("llm: {base_url: 'http://box:s3cret'}", "llm.base_url"),
        ('llm: {api_key: "s3cret\\nmore"}', "llm.api_key"),
        ("llm:\n  api_key: 's3cret", "not valid YAML"),
        ("- a list", "key: value"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is_quoted(home, config, message, monkeypatch):
    monkeypatch.delenv("TOOLKILN_LLM__BASE_URL")
    (home / "config.yaml").write_text(config)
    with pytest.raises(SettingsError, match=message) as raised:
        load_settings()
    assert "s3cret" not in str(raised.value)


def test_an_unknown_variable_and_a_missing_config_are_errors(home, monkeypatch):
    monkeypatch.setenv("TOOLKILN_LLM__BASEURL", "x")
    with pytest.raises(SettingsError, match=r"TOOLKILN_LLM__BASEURL.*'llm\.base_url'"):
        load_settings()
    monkeypatch.setenv("TOOLKILN_CONFIG", str(home / "absent.yaml"))
    with pytest.raises(SettingsError, match=r"absent\.yaml"):
        load_settings()


def test_a_variable_with_a_misspelt_section_is_an_error(monkeypatch):
    monkeypatch.setenv("TOOLKILN_SANBOX__MODE", "docker")
    with pytest.raises(SettingsError, match=r"TOOLKILN_SANBOX__MODE.*'sandbox\.mode'"):
        load_settings()


def test_stored_settings_take_nothing_from_the_environment(monkeypatch):
    settings = load_settings()
    monkeypatch.setenv("TOOLKILN_LLM__THREADS", "7")
    assert Settings.model_validate_json(settings.model_dump_json(exclude_unset=True)) == settings


def test_secrets_are_hidden_when_settings_are_printed():
    secrets = {"llm.api_key": "s3cret", "server.token": "s3cret", "llm.base_url": "http://a:s3cret@box"}
    assert "s3cret" not in repr(load_settings(overrides=secrets))
