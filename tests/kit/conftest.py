import matplotlib
import numpy as np
import pandas as pd
import pytest

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")


@pytest.fixture
def plants():
    """Unbalanced, with unequal spreads, ties and two missing heights."""
    random = np.random.default_rng(7)
    n = 120
    soil = random.choice(["clay", "loam", "sand"], n, p=[0.5, 0.3, 0.2])
    fed = random.choice(["no", "yes"], n)
    water = random.uniform(1, 9, n)
    noise = random.normal(0, np.where(soil == "sand", 9, 3))
    height = np.round(20 + 4 * (soil == "loam") + 3 * (fed == "yes") + water + noise, 1)
    frame = pd.DataFrame({"soil": soil, "fed": fed, "water": water, "height": height})
    frame["later"] = height + random.normal(0.4, 2, n)
    frame["sown"] = pd.date_range("2021-01-01", periods=n, freq="3D")
    frame.loc[[5, 50], "height"] = np.nan
    return frame


@pytest.fixture
def whole(plants):
    return plants.dropna()
