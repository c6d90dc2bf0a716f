import io
import json
import struct

from toolkiln.llm.private.importing import correct_tokenizer, splits_like_smollm

WEIGHTS = b"weights" * 9


def gguf(entries):
    def text(words):
        return struct.pack("<Q", len(words)) + words.encode()

    header = b"GGUF" + struct.pack("<IQQ", 3, 0, len(entries))
    header += b"".join(text(key) + struct.pack("<I", 8) + text(value) for key, value in entries.items())
    return header + bytes(-len(header) % 32) + WEIGHTS


def read(content):
    file = io.BytesIO(content)

    def text(skip=0):
        file.read(skip)
        return file.read(*struct.unpack("<Q", file.read(8))).decode()

    count = struct.unpack("<4sIQQ", file.read(24))[3]
    entries = {text(): text(skip=4) for _ in range(count)}
    file.read(-file.tell() % 32)
    return entries, file.read()


def test_the_name_is_corrected_and_the_weights_stay_aligned(tmp_path):
    source, target = tmp_path / "a.gguf", tmp_path / "b.gguf"
    for length in range(32):
        source.write_bytes(gguf({"tokenizer.ggml.pre": "default", "general.name": "x" * length}))
        assert correct_tokenizer(source, target)
        entries, weights = read(target.read_bytes())
        assert (entries["tokenizer.ggml.pre"], entries["general.name"]) == ("smollm", "x" * length)
        assert weights == WEIGHTS


def test_a_named_tokenizer_is_left_alone(tmp_path):
    (tmp_path / "a.gguf").write_bytes(gguf({"tokenizer.ggml.pre": "qwen2"}))
    assert not correct_tokenizer(tmp_path / "a.gguf", tmp_path / "b.gguf")
    assert not (tmp_path / "b.gguf").exists()


def test_only_smollms_way_of_splitting_counts(tmp_path):
    def splits(first):
        steps = [first, {"type": "ByteLevel", "use_regex": True}]
        (tmp_path / "tokenizer.json").write_text(json.dumps({"pre_tokenizer": {"pretokenizers": steps}}))
        return splits_like_smollm(tmp_path / "tokenizer.json")

    assert splits({"type": "Digits", "individual_digits": True})
    assert not splits({"type": "Split", "pattern": {"Regex": "x"}})
    assert not splits_like_smollm(None)
