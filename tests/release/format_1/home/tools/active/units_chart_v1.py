from toolkiln import kit

def run(df, group: str = "region", value: str = "units"):
    return kit.bar_chart(df, group, value)
