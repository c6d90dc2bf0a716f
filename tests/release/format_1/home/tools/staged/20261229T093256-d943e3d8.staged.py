"""What is the mean price?"""

def run(df, column: str = "price"):
    return df[column].mean()
