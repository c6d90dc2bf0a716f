def run(df):
    return len(df)
