import pytest

from toolkiln.errors import TableError

WESTERN = ["Müller", "Köln", "Straße"]
CHINESE = ["北京", "上海", "广州", "深圳"]
JAPANESE = ["東京", "大阪", "さっぽろ", "ソウル"]


def table(words):
    return "name,n\n" + "".join(f"{word},{number}\n" for number, word in enumerate(words))


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        *(
            (name, WESTERN + CHINESE)
            for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
        ),
        ("cp1252", WESTERN),
        ("cp1252", ["café", "crème brûlée", "créée"]),
        ("cp1252", ["São Paulo", "Conceição"]),
        ("cp1252", ["the ’90s", "£5 – €6", "20 °C"]),
        ("gbk", CHINESE),
        ("cp1252", ["£5.20", "£6.10"] * 20),
        ("cp1252", ["12€", "15€"] * 20),
        ("cp1251", ["Москва", "Казань", "Новосибирск"] * 5),
        ("shift_jis", JAPANESE),
        ("shift_jis", ["東京", "大阪"]),
    ],
)
def test_usual_encodings_need_no_option(read, encoding, words):
    loaded = read(table(words).encode(encoding), types={"name": "text"})
    assert loaded.frame["name"].tolist() == words
    guessed = encoding not in ("utf-8", "utf-8-sig", "utf-16", "utf-32")
    assert [loaded.read_as["encoding"] in warning for warning in loaded.warnings] == [True] * guessed


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("gbk", ["张三", "李四"]),
        ("shift_jis", ["山田", "佐藤", "鈴木"]),
        ("cp1251", ["Москва", "Казань"]),
        ("cp1250", ["Łódź", "Białystok", "Gdańsk"]),
        ("cp1250", ["Plzeň", "Třebíč", "Děčín"]),
        ("cp949", ["서울", "부산", "대구"]),
        ("big5", ["台北", "高雄", "臺中"]),
        ("euc_jp", JAPANESE),
        ("mac_roman", WESTERN),
    ],
)
def test_other_encodings_are_right_or_warned_of(read, encoding, words):
    content = table(words).encode(encoding)
    guessed = read(content)
    assert guessed.frame["name"].tolist() == words or "read_options.encoding" in guessed.warnings[0]
    assert read(content, encoding=encoding).frame["name"].tolist() == words


def test_one_accent_at_the_end_of_a_long_file(read):
    assert read(table(["plain"] * 20_000 + ["café"]).encode("cp1252")).frame["name"].iloc[-1] == "café"


@pytest.mark.parametrize(
    ("encoding", "message"),
    [("utf-8", "not valid utf-8"), ("klingon", "not an encoding"), ("zlib", "not an encoding")],
)
def test_a_wrong_choice_is_refused(read, encoding, message):
    with pytest.raises(TableError, match=message):
        read(table(WESTERN).encode("cp1252"), encoding=encoding)
