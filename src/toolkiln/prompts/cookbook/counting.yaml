# Counts, shares, distinct values and text.

rows:
  - table: sales
    ask: How many rows are there?
    code: |
      return len(df)
  - table: films
    ask: Number of rows and columns in the table
    code: |
      return {"rows": df.shape[0], "columns": df.shape[1]}

count-value:
  - table: films
    ask: How many films are Comedy?
    code: |
      return (df["Genre"] == "Comedy").sum()
  - table: sales
    ask: Count the orders from York
    code: |
      return len(df[df["store"] == "York"])
  - table: plants
    ask: How many plants flowered?
    code: |
      return (df["flowered"] == 1).sum()

count-threshold:
  - table: staff
    ask: How many people have Tenure above 10?
    code: |
      return (df["Tenure"] > 10).sum()
  - table: sales
    ask: Number of orders with a price of less than 15
    code: |
      return len(df[df["price"] < 15])
  - table: plants
    ask: How many plants have a height between 10 and 20?
    code: |
      return df["height"].between(10, 20).sum()
  - table: films
    ask: How many films have exactly 3 Votes?
    code: |
      return (df["Votes"] == 3).sum()

count-two:
  - table: sales
    ask: How many online orders have more than 5 units?
    code: |
      return ((df["channel"] == "online") & (df["units"] > 5)).sum()
  - table: staff
    ask: Count the Support staff who are Remote
    code: |
      return len(df[(df["Team"] == "Support") & (df["Remote"] == "yes")])
  - table: plants
    ask: How many plants grow on clay or sand?
    code: |
      return df["soil"].isin(["clay", "sand"]).sum()

count-relative:
  - table: staff
    ask: How many people earn more than the average Salary?
    code: |
      return (df["Salary"] > df["Salary"].mean()).sum()
  - table: films
    ask: How many films got the highest Stars?
    code: |
      return (df["Stars"] == df["Stars"].max()).sum()

count-each:
  - table: films
    ask: Number of films in each Genre
    code: |
      return df["Genre"].value_counts()
  - table: sales
    ask: How many orders are there per store?
    code: |
      return df.groupby("store").size()
  - table: plants
    ask: Count plants by soil and site
    code: |
      return pd.crosstab(df["soil"], df["site"])

share:
  - table: sales
    ask: What percentage of orders are online?
    code: |
      return (df["channel"] == "online").mean() * 100
  - table: staff
    ask: What proportion of people have Tenure over 8?
    code: |
      return (df["Tenure"] > 8).mean()
  - table: plants
    ask: What fraction of plants on sand flowered?
    code: |
      return df[df["soil"] == "sand"]["flowered"].mean()
  - table: films
    ask: What percent of films have fewer than 10 Votes?
    code: |
      return (df["Votes"] < 10).mean() * 100

share-each:
  - table: sales
    ask: Return rate per store
    code: |
      return df.groupby("store")["returned"].mean()
  - table: plants
    ask: For each soil, what is the flowering rate?
    code: |
      return df.groupby("soil")["flowered"].mean()
  - table: films
    ask: Share of films in each Genre
    code: |
      return df["Genre"].value_counts(normalize=True)

distinct-count:
  - table: sales
    ask: How many different products are there?
    code: |
      return df["product"].nunique()
  - table: staff
    ask: Number of unique Teams
    code: |
      return df["Team"].nunique()

distinct-list:
  - table: films
    ask: List the distinct Genres.
    code: |
      return df["Genre"].dropna().unique().tolist()
  - table: staff
    ask: What are the unique values of Floor?
    code: |
      return df["Floor"].dropna().unique().tolist()

most-common:
  - table: sales
    ask: Which product is the most common?
    code: |
      return df["product"].value_counts().idxmax()
  - table: staff
    ask: What is the most frequent Tenure?
    code: |
      return df["Tenure"].mode()[0]
  - table: plants
    ask: Which soil is the least common?
    code: |
      return df["soil"].value_counts().idxmin()
  - table: films
    ask: Which Genre has the most films?
    code: |
      return df["Genre"].value_counts().idxmax()

most-common-list:
  - table: sales
    ask: List the 3 most frequent products.
    code: |
      return df["product"].value_counts().head(3).index.tolist()
  - table: staff
    ask: What are the 2 most common values of Tenure?
    code: |
      return df["Tenure"].value_counts().nlargest(2).index.tolist()

missing:
  - table: staff
    ask: Count missing Bonus values
    code: |
      return df["Bonus"].isna().sum()
  - table: plants
    ask: Which column has the most missing values?
    code: |
      return df.isna().sum().nlargest(1)
  - table: sales
    ask: Number of nulls in price and in units
    code: |
      return df[["price", "units"]].isna().sum()

duplicates:
  - table: sales
    ask: How many duplicate rows are there?
    code: |
      return df.duplicated().sum()
  - table: films
    ask: Which Titles are repeated?
    code: |
      return df.loc[df["Title"].duplicated(), "Title"].unique().tolist()

text:
  - table: films
    ask: "Count the Titles that contain \"Night\""
    code: |
      return df["Title"].str.contains("Night", regex=False).sum()
  - table: films
    ask: How many films mention heist in their Tags?
    code: |
      return df["Tags"].str.contains("heist", regex=False).sum()
  - table: staff
    ask: How many Employee names start with A?
    code: |
      return df["Employee"].str.startswith("A").sum()

text-length:
  - table: films
    ask: Average length of a Title in characters
    code: |
      return df["Title"].str.len().mean()
  - table: sales
    ask: Which product has the longest name?
    code: |
      return df.loc[df["product"].str.len().idxmax(), "product"]
