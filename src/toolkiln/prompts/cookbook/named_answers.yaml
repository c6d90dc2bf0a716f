# Questions that say what to call each part of the answer.

named-statistic:
  - table: sales
    ask: Average the price, to 2 decimals. @avg_price[number]
    code: |
      return {"avg_price": round(df["price"].mean(), 2)}
  - table: staff
    ask: Give the mean and standard deviation of Bonus. @bonus_mean[x] @bonus_sd[y]
    code: |
      x = df["Bonus"]
      return {"bonus_mean": x.mean(), "bonus_sd": x.std()}
  - table: plants
    ask: Median and population standard deviation of height. @mid[x] @sigma[y]
    code: |
      x = df["height"]
      return {"mid": x.median(), "sigma": x.std(ddof=0)}
  - table: films
    ask: Minimum, maximum and range of Votes. @low[a] @high[b] @span[c]
    code: |
      x = df["Votes"]
      return {"low": x.min(), "high": x.max(), "span": x.max() - x.min()}

named-count:
  - table: staff
    ask: Count the missing values in Bonus. @gaps[integer]
    code: |
      return {"gaps": df["Bonus"].isna().sum()}
  - table: sales
    ask: Total units and number of orders in York. @units_sold[n] @orders[n]
    code: |
      rows = df[df["store"] == "York"]
      return {"units_sold": rows["units"].sum(), "orders": len(rows)}

named-look-up:
  - table: films
    ask: Which Title has the highest Budget? @film[name] @cost[number]
    code: |
      row = df.loc[df["Budget"].idxmax()]
      return {"film": row["Title"], "cost": row["Budget"]}
  - table: staff
    ask: Find the Team with the lowest average Salary. @team[name]
    code: |
      return {"team": df.groupby("Team")["Salary"].mean().idxmin()}

named-correlation:
  - table: plants
    ask: Pearson correlation of rainfall and height. @coefficient[r]
    code: |
      return {"coefficient": df["rainfall"].corr(df["height"])}
  - table: films
    ask: "Is the correlation of Budget and Votes significant? @r[x] @p[y] @verdict[\"linear\" or \"none\"]"
    code: |
      test = kit.correlation(df, x="Budget", y="Votes")
      return {"r": test["r"], "p": test["p_value"], "verdict": "linear" if test["p_value"] < 0.05 else "none"}

named-normality:
  - table: staff
    ask: "Check Salary for a normal distribution with Shapiro-Wilk. @p[x] @normal[\"yes\" or \"no\"]"
    code: |
      statistic, p = stats.shapiro(df["Salary"].dropna())
      return {"p": p, "normal": "yes" if p > 0.05 else "no"}
  - table: plants
    ask: Is height normally distributed? Give its skewness and kurtosis too. @gaussian[True or False] @skew[x] @kurt[y]
    code: |
      x = df["height"].dropna()
      return {"gaussian": stats.shapiro(x).pvalue > 0.05, "skew": stats.skew(x), "kurt": stats.kurtosis(x)}

named-outliers:
  - table: sales
    ask: Count outliers in price by z-score, beyond 3. @unusual[n]
    code: |
      z = stats.zscore(df["price"].dropna())
      return {"unusual": (abs(z) > 3).sum()}
  - table: films
    ask: Count outliers in Votes by the IQR method. @extreme[n]
    code: |
      return {"extreme": kit.outliers(df, value="Votes", method="iqr")["count"]}
