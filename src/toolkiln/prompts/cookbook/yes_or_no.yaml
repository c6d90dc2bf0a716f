# Questions whose answer is True or False.

any:
  - table: sales
    ask: Is there any order with a price over 500?
    code: |
      return (df["price"] > 500).any()
  - table: films
    ask: Are there any Horror films?
    code: |
      return (df["Genre"] == "Horror").any()
  - table: staff
    ask: Does anyone have a Tenure of exactly 7?
    code: |
      return (df["Tenure"] == 7).any()
  - table: plants
    ask: Are any height values missing?
    code: |
      return df["height"].isna().any()

all:
  - table: plants
    ask: Do all plants have a height below 90?
    code: |
      return (df["height"] < 90).all()
  - table: films
    ask: Does every film have at least 2 Votes?
    code: |
      return (df["Votes"] >= 2).all()

statistic-is:
  - table: staff
    ask: Is the average Tenure greater than 6?
    code: |
      return df["Tenure"].mean() > 6
  - table: films
    ask: Is the maximum Stars equal to 10?
    code: |
      return df["Stars"].max() == 10
  - table: sales
    ask: Is the lowest price less than 2?
    code: |
      return df["price"].min() < 2

commonest-is:
  - table: sales
    ask: Is York the most common store?
    code: |
      return df["store"].value_counts().idxmax() == "York"
  - table: staff
    ask: Are most people Remote?
    code: |
      return (df["Remote"] == "yes").mean() > 0.5

more-than:
  - table: films
    ask: Are there more Drama films than Comedy films?
    code: |
      return (df["Genre"] == "Drama").sum() > (df["Genre"] == "Comedy").sum()
  - table: plants
    ask: Is the mean height on clay higher than on sand?
    code: |
      means = df.groupby("soil")["height"].mean()
      return means["clay"] > means["sand"]
  - table: sales
    ask: Are there more than 100 orders?
    code: |
      return len(df) > 100

extreme-is:
  - table: staff
    ask: Is the person with the highest Salary in Legal?
    code: |
      return df.loc[df["Salary"].idxmax(), "Team"] == "Legal"
  - table: sales
    ask: Was the cheapest order online?
    code: |
      return df.loc[df["price"].idxmin(), "channel"] == "online"
