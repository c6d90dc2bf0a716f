# Groups, rankings, look-ups, dates and joins.

by-group:
  - table: staff
    ask: Average Salary by Team
    code: |
      return df.groupby("Team")["Salary"].mean()
  - table: sales
    ask: Total units per store
    code: |
      return df.groupby("store")["units"].sum()
  - table: films
    ask: For each Genre, what is the median Budget?
    code: |
      return df.groupby("Genre")["Budget"].median()
  - table: plants
    ask: Maximum height for every soil
    code: |
      return df.groupby("soil")["height"].max()
  - table: staff
    ask: Median Bonus on each Floor
    code: |
      return df.groupby("Floor")["Bonus"].median()

by-two-groups:
  - table: plants
    ask: Mean height by soil and site
    code: |
      return df.groupby(["soil", "site"])["height"].mean()
  - table: sales
    ask: Pivot total units by store and channel
    code: |
      return df.pivot_table(index="store", columns="channel", values="units", aggfunc="sum")

by-group-several:
  - table: films
    ask: Mean and standard deviation of Stars per Genre
    code: |
      return df.groupby("Genre")["Stars"].agg(["mean", "std"])
  - table: staff
    ask: Average Salary and Bonus for each Team
    code: |
      return df.groupby("Team")[["Salary", "Bonus"]].mean()

by-group-filtered:
  - table: sales
    ask: Mean price per store, for online orders only
    code: |
      return df[df["channel"] == "online"].groupby("store")["price"].mean()
  - table: films
    ask: Total Votes by Genre among films with Stars above 6
    code: |
      return df[df["Stars"] > 6].groupby("Genre")["Votes"].sum()

best-group:
  - table: sales
    ask: In which store were the most units sold in total?
    code: |
      return df.groupby("store")["units"].sum().nlargest(1)
  - table: films
    ask: Which Genre has the largest total Budget?
    code: |
      return df.groupby("Genre")["Budget"].sum().nlargest(1)
  - table: plants
    ask: Which soil gives the lowest mean height?
    code: |
      return df.groupby("soil")["height"].mean().nsmallest(1)
  - table: sales
    ask: Which channel has the smallest median price?
    code: |
      return df.groupby("channel")["price"].median().nsmallest(1)

within-group:
  - table: staff
    ask: List the Employees whose Bonus is below the median within their own Team
    code: |
      usual = df.groupby("Team")["Bonus"].transform("median")
      return df.loc[df["Bonus"] < usual, "Employee"].tolist()
  - table: plants
    ask: How many have a height above the mean of their own soil group?
    code: |
      usual = df.groupby("soil")["height"].transform("mean")
      return (df["height"] > usual).sum()

top-groups:
  - table: sales
    ask: The 5 products with the highest total units
    code: |
      return df.groupby("product")["units"].sum().nlargest(5)
  - table: staff
    ask: Rank Teams by average Bonus and keep the top 2
    code: |
      return df.groupby("Team")["Bonus"].mean().nlargest(2)
  - table: films
    ask: Bottom 4 Released years by mean Stars
    code: |
      return df.groupby("Released")["Stars"].mean().nsmallest(4)

top-values:
  - table: staff
    ask: What are the 4 highest Salaries?
    code: |
      return df["Salary"].nlargest(4).tolist()
  - table: plants
    ask: List the 3 lowest rainfall values.
    code: |
      return df["rainfall"].nsmallest(3).tolist()
  - table: films
    ask: List the top 5 Budgets.
    code: |
      return df["Budget"].nlargest(5).tolist()
  - table: sales
    ask: What are the bottom 2 prices?
    code: |
      return df["price"].nsmallest(2).tolist()

top-rows:
  - table: films
    ask: Titles of the 3 films with the most Votes
    code: |
      return df.nlargest(3, "Votes")["Title"].tolist()
  - table: plants
    ask: Show the 5 rows with the lowest height
    code: |
      return df.nsmallest(5, "height")

look-up:
  - table: films
    ask: Which Title has the biggest Box Office?
    code: |
      return df.nlargest(1, "Box Office")[["Title", "Box Office"]]
  - table: plants
    ask: What is the height of the plant with the least rainfall?
    code: |
      return df.loc[df["rainfall"].idxmin(), "height"]

list-rows:
  - table: staff
    ask: List the Employees in Legal.
    code: |
      return df[df["Team"] == "Legal"]["Employee"].tolist()
  - table: films
    ask: Show the Titles with Stars above 9
    code: |
      return df.loc[df["Stars"] > 9, "Title"].tolist()

bins:
  - table: staff
    ask: Mean Salary for Tenure bands 0-5, 6-10 and above
    code: |
      bands = pd.cut(df["Tenure"], [-np.inf, 5, 10, np.inf], labels=["0-5", "6-10", "above"])
      return df.groupby(bands)["Salary"].mean()
  - table: sales
    ask: Split price into 4 equal-sized bins and total the units in each
    code: |
      return df.groupby(pd.qcut(df["price"], 4))["units"].sum()

calendar:
  - table: sales
    ask: Total units per month
    code: |
      return df.groupby(df["sold_on"].dt.to_period("M"))["units"].sum()
  - table: sales
    ask: Which weekday has the most orders?
    code: |
      return df["sold_on"].dt.day_name().value_counts().idxmax()
  - table: sales
    ask: Average price for each year
    code: |
      return df.groupby(df["sold_on"].dt.year)["price"].mean()

dates:
  - table: sales
    ask: Units sold in March 2023
    code: |
      day = df["sold_on"].dt
      return df[(day.year == 2023) & (day.month == 3)]["units"].sum()
  - table: sales
    ask: What are the earliest and latest dates?
    code: |
      return {"earliest": df["sold_on"].min(), "latest": df["sold_on"].max()}

durations:
  - table: races
    ask: Average finish in minutes
    code: |
      return pd.to_timedelta(df["finish"]).dt.total_seconds().mean() / 60
  - table: races
    ask: Longest finish in seconds for each club
    code: |
      seconds = pd.to_timedelta(df["finish"]).dt.total_seconds()
      return seconds.groupby(df["club"]).max()

change:
  - table: sales
    ask: Month-on-month growth in units, in percent
    code: |
      return df.groupby(df["sold_on"].dt.to_period("M"))["units"].sum().pct_change().dropna() * 100
  - table: sales
    ask: Running cumulative total of units by date
    code: |
      return df.groupby("sold_on")["units"].sum().cumsum()

join:
  - table: sales
    with: [shops]
    ask: Total units by manager
    code: |
      return df.merge(shops, on="store").groupby("manager")["units"].sum()
  - table: sales
    with: [shops]
    ask: Average price in stores whose rent is above 5
    code: |
      both = df.merge(shops, on="store", how="left")
      return both[both["rent"] > 5]["price"].mean()
  - table: sales
    with: [shops]
    ask: How many orders does each manager have?
    code: |
      return df.merge(shops, on="store")["manager"].value_counts()
