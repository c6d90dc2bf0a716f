"""The ways to get a single-use worker on this machine, and the supervision they share."""
