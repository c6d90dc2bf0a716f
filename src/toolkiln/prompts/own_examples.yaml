# Examples that are filled in with a table's own columns. One is left out if the table lacks a kind of column.
# $number and $number2 are measures, $group and $group2 categories, $label names a row, $value and $value2 are
# values of $group2, $limit lies within $number, and $list holds lists as text, which $items splits. One has $item.
- ask: What is the total $number2 for each $group?
  language: pandas
  code: |
    def run(df):
        return df.groupby("$group")["$number2"].sum()
- ask: Which 2 items occur most often in $list?
  language: pandas
  code: |
    def run(df):
        items = df["$list"].str.strip("[]").str.split(", ").explode().str.strip("'\"")
        return items[items != ""].value_counts().head(2)
- ask: What is the total $number2 in each month of $date?
  language: sql
  code: SELECT date_trunc('month', "$date") AS month, sum("$number2") AS total FROM df GROUP BY 1 ORDER BY 1
- ask: How many rows have $item in $list?
  language: sql
  code: SELECT count(*) FROM df WHERE list_contains($items, '$item')
- ask: Which item occurs most often in $list?
  language: sql
  code: SELECT item, count(*) AS n FROM df, unnest($items) AS t(item) WHERE item <> '' GROUP BY 1 ORDER BY 2 DESC LIMIT 1
- ask: Is there any row with $number above $limit?
  language: sql
  code: SELECT count(*) > 0 FROM df WHERE "$number" > $limit
- ask: How many rows are $value2 and have $number below $limit?
  language: pandas
  code: |
    def run(df):
        return ((df["$group2"] == "$value2") & (df["$number"] < $limit)).sum()
- ask: Which $label has the lowest $number2?
  language: sql
  code: SELECT "$label", "$number2" FROM df ORDER BY "$number2" LIMIT 1
- ask: List the 3 largest $number values for $value.
  language: sql
  code: SELECT "$number" FROM df WHERE "$group2" = '$value' ORDER BY "$number" DESC LIMIT 3
- ask: Is $value2 the most common $group2?
  language: sql
  code: SELECT mode("$group2") = '$value2' FROM df
- ask: How many different values of $label are there?
  language: sql
  code: SELECT count(DISTINCT "$label") FROM df
- ask: What are the 4 smallest values of $number2?
  language: pandas
  code: |
    def run(df):
        return df["$number2"].nsmallest(4).tolist()
- ask: What percentage of rows have $number of at most $limit?
  language: sql
  code: SELECT 100 * count_if("$number" <= $limit) / count(*) FROM df
- ask: Is the average $number2 higher for $value than for $value2?
  language: sql
  code: SELECT avg("$number2") FILTER ("$group2" = '$value') > avg("$number2") FILTER ("$group2" = '$value2') FROM df
- ask: What are the 2 most frequent values of $group?
  language: sql
  code: SELECT "$group", count(*) AS n FROM df WHERE "$group" IS NOT NULL GROUP BY 1 ORDER BY 2 DESC LIMIT 2
- ask: Which $group2 has the lowest average $number?
  language: pandas
  code: |
    def run(df):
        return df.groupby("$group2")["$number"].mean().idxmin()
- ask: Which $group has the highest median $number?
  language: sql
  code: SELECT "$group", median("$number") AS median FROM df GROUP BY 1 ORDER BY 2 DESC LIMIT 1
