"""Checks that need no known answer. Each yields what is wrong, worded so that it says what would work."""
