from toolkiln.tools.tool import Candidate, Check

PASSED = Check(name="trial run", passed=True)
FAILED = Check(name="uses the filter", passed=False, detail="The filter on 'smoker' is missing.")


def source(method="mean"):
    return f"def run(df):\n    return df['age'].{method}()\n"


def candidate(name="mean_age", question="Mean age?", method="mean", **fields):
    usual = {
        "description": question,
        "source": source(method),
        "question_keys": [question],
        "checks": [PASSED],
    }
    return Candidate(name=name, question=question, **usual | fields)


def contents(folder):
    """Every file's bytes, apart from SQLite's shared memory, which holds no data."""
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and not path.name.endswith(("-shm", ".lock"))
    }
