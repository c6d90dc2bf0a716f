"""What is the total of units in the north region?"""

def run(df, filter_column: str = "region", column: str = "units", region: str = "north"):
    return df.loc[df[filter_column] == region, column].sum()
