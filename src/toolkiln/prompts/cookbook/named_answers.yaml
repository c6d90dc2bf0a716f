# Questions that say what to call each part of the answer.

named-statistic:
  - table: sales
    ask: Average the price, to 2 decimals. Return it under the key avg_price.
    code: |
      return {"avg_price": round(df["price"].mean(), 2)}
  - table: staff
    ask: Give the mean and standard deviation of Bonus. Return a dict with the keys bonus_mean and bonus_sd.
    code: |
      x = df["Bonus"]
      return {"bonus_mean": x.mean(), "bonus_sd": x.std()}
  - table: plants
    ask: Median and population standard deviation of height. Name them mid and sigma.
    code: |
      x = df["height"]
      return {"mid": x.median(), "sigma": x.std(ddof=0)}
  - table: films
    ask: Minimum, maximum and range of Votes. Return a dict with the keys low, high and span.
    code: |
      x = df["Votes"]
      return {"low": x.min(), "high": x.max(), "span": x.max() - x.min()}

named-count:
  - table: staff
    ask: Count the missing values in Bonus. Return a dict with the key gaps.
    code: |
      return {"gaps": df["Bonus"].isna().sum()}
  - table: sales
    ask: Total units and number of orders in York. Return them as units_sold and orders.
    code: |
      rows = df[df["store"] == "York"]
      return {"units_sold": rows["units"].sum(), "orders": len(rows)}

named-look-up:
  - table: films
    ask: Which Title has the highest Budget? Return a dict with the keys film and cost.
    code: |
      row = df.loc[df["Budget"].idxmax()]
      return {"film": row["Title"], "cost": row["Budget"]}
  - table: staff
    ask: Find the Team with the lowest average Salary. Call the answer best_value.
    code: |
      return {"best_value": df.groupby("Team")["Salary"].mean().idxmin()}
