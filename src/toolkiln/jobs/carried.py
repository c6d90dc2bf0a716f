"""Goes when the server imports `fingerprint` from `jobs.settings`."""

from toolkiln.jobs.settings import fingerprint

digest_of = fingerprint
