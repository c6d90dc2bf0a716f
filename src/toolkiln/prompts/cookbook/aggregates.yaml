# One number from a column, or from the rows that meet a condition.

mean:
  - table: sales
    ask: Work out the mean price.
    code: |
      return df["price"].mean()
  - table: staff
    ask: How long is Tenure on average?
    code: |
      return df["Tenure"].mean()
  - table: plants
    ask: What is the average rainfall?
    code: |
      return df["rainfall"].mean()

statistic:
  - table: films
    ask: Median of Budget
    code: |
      return df["Budget"].median()
  - table: plants
    ask: What is the median height?
    code: |
      return df["height"].median()

total:
  - table: sales
    ask: How many units were sold in total?
    code: |
      return df["units"].sum()
  - table: staff
    ask: Sum of Bonus
    code: |
      return df["Bonus"].sum()

extreme:
  - table: films
    ask: What is the largest Budget?
    code: |
      return df["Budget"].max()
  - table: plants
    ask: Lowest rainfall recorded
    code: |
      return df["rainfall"].min()
  - table: sales
    ask: What is the maximum price?
    code: |
      return df["price"].max()

spread:
  - table: plants
    ask: Standard deviation of leaf width
    code: |
      return df["leaf_width"].std()
  - table: staff
    ask: What is the variance of Salary?
    code: |
      return df["Salary"].var()
  - table: films
    ask: Population standard deviation of Stars
    code: |
      return df["Stars"].std(ddof=0)

shape:
  - table: films
    ask: How skewed is Box Office?
    code: |
      return df["Box Office"].skew()
  - table: plants
    ask: Skewness and kurtosis of height
    code: |
      return {"skewness": df["height"].skew(), "kurtosis": df["height"].kurt()}
  - table: staff
    ask: Give the kurtosis of Salary
    code: |
      return df["Salary"].kurt()

percentile:
  - table: staff
    ask: 90th percentile of Salary
    code: |
      return df["Salary"].quantile(0.9)
  - table: sales
    ask: What is the interquartile range (IQR) of price?
    code: |
      return df["price"].quantile(0.75) - df["price"].quantile(0.25)
  - table: plants
    ask: Find the 25th percentile of height
    code: |
      return df["height"].quantile(0.25)

range:
  - table: plants
    ask: What is the range of height?
    code: |
      return df["height"].max() - df["height"].min()
  - table: staff
    ask: What range does Salary span within each Team?
    code: |
      teams = df.groupby("Team")["Salary"]
      return teams.max() - teams.min()

other-means:
  - table: sales
    ask: Harmonic mean of price
    code: |
      return stats.hmean(df["price"].dropna())
  - table: films
    ask: Compare the geometric and the harmonic mean of Votes
    code: |
      x = df["Votes"].dropna()
      return {"geometric": stats.gmean(x), "harmonic": stats.hmean(x)}
  - table: staff
    ask: Standard error of the mean Bonus
    code: |
      return df["Bonus"].sem()
  - table: plants
    ask: Take the geometric average of rainfall
    code: |
      return np.exp(np.log(df["rainfall"].dropna()).mean())
  - table: plants
    ask: How large is the standard error of height?
    code: |
      return stats.sem(df["height"].dropna())

weighting:
  - table: films
    ask: Use Votes as weights for a weighted average of Stars.
    code: |
      d = df.dropna(subset=["Stars", "Votes"])
      return np.average(d["Stars"], weights=d["Votes"])
  - table: sales
    ask: What is the units-weighted price?
    code: |
      d = df.dropna(subset=["price", "units"])
      return (d["price"] * d["units"]).sum() / d["units"].sum()

several-statistics:
  - table: staff
    ask: Give the mean, median and standard deviation of Salary.
    code: |
      x = df["Salary"]
      return {"mean": x.mean(), "median": x.median(), "std": x.std()}
  - table: sales
    ask: What are the minimum and maximum price, and the total units?
    code: |
      return {"min_price": df["price"].min(), "max_price": df["price"].max(), "total_units": df["units"].sum()}
  - table: films
    ask: How many films are there, and what is the average Budget?
    code: |
      return {"films": len(df), "mean_budget": df["Budget"].mean()}

summary:
  - table: plants
    ask: Summarise height
    code: |
      return kit.summary(df, value="height")
  - table: films
    ask: Descriptive summary statistics of Votes
    code: |
      return df["Votes"].describe()
  - table: staff
    ask: Describe Salary for each Team
    code: |
      return kit.summary(df, value="Salary", group="Team")

filter-value:
  - table: sales
    ask: Mean price in York
    code: |
      return df[df["store"] == "York"]["price"].mean()
  - table: films
    ask: What is the total Budget of Horror films?
    code: |
      return df.loc[df["Genre"] == "Horror", "Budget"].sum()
  - table: plants
    ask: Highest height among plants on clay
    code: |
      return df[df["soil"] == "clay"]["height"].max()
  - table: staff
    ask: Median Salary of people who are Remote
    code: |
      return df[df["Remote"] == "yes"]["Salary"].median()

filter-number:
  - table: staff
    ask: Average Bonus where Tenure is at least 5
    code: |
      return df[df["Tenure"] >= 5]["Bonus"].mean()
  - table: sales
    ask: Variance of price for orders of 4 units
    code: |
      return df[df["units"] == 4]["price"].var()
  - table: films
    ask: Median Stars of films released in 2010
    code: |
      return df.loc[df["Released"] == 2010, "Stars"].median()
  - table: plants
    ask: Standard deviation of height when rainfall is under 12
    code: |
      return df[df["rainfall"] < 12]["height"].std()

filter-two:
  - table: sales
    ask: What is the mean price of online orders in Bath?
    code: |
      rows = df[(df["channel"] == "online") & (df["store"] == "Bath")]
      return rows["price"].mean()
  - table: films
    ask: Average Budget of Drama films with more than 15 Votes
    code: |
      rows = df[(df["Genre"] == "Drama") & (df["Votes"] > 15)]
      return rows["Budget"].mean()

filter-not:
  - table: sales
    ask: Mean units outside Leeds, excluding it
    code: |
      return df[df["store"] != "Leeds"]["units"].mean()
  - table: staff
    ask: How many people are not Remote?
    code: |
      return (df["Remote"] == "no").sum()

difference:
  - table: plants
    ask: Difference in mean height between sun and shade
    code: |
      means = df.groupby("site")["height"].mean()
      return means["sun"] - means["shade"]
  - table: staff
    ask: How much more Salary does Legal get than Design on average?
    code: |
      return df[df["Team"] == "Legal"]["Salary"].mean() - df[df["Team"] == "Design"]["Salary"].mean()

derived:
  - table: sales
    ask: Total revenue, where revenue is price times units
    code: |
      return (df["price"] * df["units"]).sum()
  - table: staff
    ask: What does Legal cost, counting both Salary and Bonus?
    code: |
      rows = df[df["Team"] == "Legal"]
      return rows["Salary"].sum() + rows["Bonus"].sum()

ratio:
  - table: staff
    ask: Mean ratio of Bonus to Salary
    code: |
      return (df["Bonus"] / df["Salary"]).mean()
  - table: films
    ask: What is the smallest Box Office divided by Budget?
    code: |
      return (df["Box Office"] / df["Budget"]).min()
