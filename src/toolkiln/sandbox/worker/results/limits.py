"""How much of a result goes into a reply, which clients cap at about 1 MB."""

MAX_ROWS = 200  # Of one table, and items of one list.
MAX_COLUMNS = 100
MAX_VALUES = 500
MAX_TABLES = 50
MAX_PLOTS = 20
MAX_WARNINGS = 30
MAX_CELL_CHARACTERS = 1_000
MAX_TEXT_CHARACTERS = 20_000  # Of one text value, and of what was printed.
MAX_REPLY_CHARACTERS = 200_000  # Of all lists and table rows together.
MAX_NESTING = 12
MAX_PLOT_PIXELS = 4_000  # Along the longer side.
