import pytest


@pytest.fixture
def orders(tmp_path):
    """Dates, a two-valued column, and columns with everyday names."""
    lines = ["order,date,year,name,sex,channel,group,value,count,total,member"]
    for row in range(24):
        year, value, count = 2023 + row // 12, 10.5 + row * 7 % 23, 1 + row % 5
        cells = [
            100 + row,
            f"{year}-{row % 12 + 1:02}-{row + 1:02}",
            year,
            f"Buyer {'ABCDEFGHIJKLMNOPQRSTUVWX'[row]}{row}",
            ("male", "female")[row % 3 > 0],
            ("web", "webinar", "terminal", "phone")[row % 4],
            ("red", "green", "blue")[row // 2 % 3],
            value,
            count,
            value * count,
            ("yes", "no")[row % 5 > 1],
        ]
        lines.append(",".join(map(str, cells)))
    path = tmp_path / "orders.csv"
    path.write_text("\n".join(lines) + "\n")
    return path
