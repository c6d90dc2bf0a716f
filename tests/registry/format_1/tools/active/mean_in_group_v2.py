def run(df, value: str = "charges", region: str = "north"):
    return df.loc[df["region"] == region, value].median()
